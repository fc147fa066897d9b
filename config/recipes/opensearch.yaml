# OpenSearch: ready when joined, and green or yellow
#
# With local=true the node answers at once from its own view, always with a 200. That
# view can be stale, so the node must also know its cluster manager. Releases report
# that under either of two names, or both.
# You supply: with the security plugin on, an https URL, `tls` and `auth`.
# Warning: the colour is the cluster's, so red makes every node unready at once, and
#   hides the API that repairs it from the Service.
# Warning: peers must find each other before they are ready. Set
#   publishNotReadyAddresses on their headless Service, and podManagementPolicy:
#   Parallel on the StatefulSet.
# Source: github.com/opensearch-project/OpenSearch, ClusterHealthResponse.java
checks:
  opensearch:
    http:
      url: http://localhost:9200/_cluster/health?local=true
      # Checking credentials can wait for a directory; this request sends none.
      alivePath: /
    ready:
      - json: $.status
        oneOf: [green, yellow]
      - json: $['discovered_cluster_manager', 'discovered_master']
        equals: true
    live:
      - status: any
    tests:
      - name: green
        given:
          body: '{"status": "green", "discovered_cluster_manager": true}'
        expect: { ready: true, live: true }
      - name: yellow, with the older field name
        given:
          body: '{"status": "yellow", "discovered_master": true}'
        expect: { ready: true, live: true }
      - name: a stale green with no cluster manager
        given:
          body: '{"status": "green", "discovered_cluster_manager": false}'
        expect: { ready: false, live: true }
      - name: red comes with a 200
        given:
          body: '{"status": "red", "discovered_cluster_manager": true}'
        expect: { ready: false, live: true }
      - name: no credentials
        given:
          status: 401
          body: 'Unauthorized'
        expect: { ready: false, live: true }
      - name: an HTML error page is no reason to restart
        given:
          status: 502
          body: '<html><h1>Something went wrong</h1></html>'
        expect: { ready: false, live: true }
