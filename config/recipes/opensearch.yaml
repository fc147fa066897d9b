# OpenSearch: ready when the node has a cluster manager
#
# With local=true, the node answers at once from its own view of the cluster, and always with a
# 200. Releases report the cluster manager under either of two names, or under both.
#
# Every colour is ready, because the colour describes the whole cluster. Otherwise one red index
# would make all nodes unready at once, and cut off both the healthy indices and the API that
# repairs the red index.
#
# You supply: an https URL, `tls` and `auth`, if the security plugin is on. The official image
#   turns it on.
# You supply: publishNotReadyAddresses on the headless Service, and podManagementPolicy:
#   Parallel on the StatefulSet. The replicas must reach each other before they can be ready.
# Source: github.com/opensearch-project/OpenSearch, ClusterHealthResponse.java
x-pod:
  readyNeedsPeers: true
checks:
  opensearch:
    http:
      url: http://localhost:9200/_cluster/health?local=true
      # Checking credentials can wait for a directory; this request sends none.
      alivePath: /
    hint: with the security plugin on, as in the image, give an https URL, tls and auth
    ready:
      - json: $['discovered_cluster_manager', 'discovered_master']
        equals: true
    tests:
      - name: green
        given:
          body: '{"status": "green", "discovered_cluster_manager": true}'
        expect: { ready: true }
      - name: yellow, with the older field name
        given:
          body: '{"status": "yellow", "discovered_master": true}'
        expect: { ready: true }
      - name: a stale green with no cluster manager
        given:
          body: '{"status": "green", "discovered_cluster_manager": false}'
        expect: { ready: false }
      - name: one red index leaves the others serving
        given:
          body: '{"status": "red", "discovered_cluster_manager": true}'
        expect: { ready: true }
      - name: no credentials
        given:
          status: 401
          body: 'Unauthorized'
        expect: { ready: false }
      - name: an HTML error page
        given:
          status: 502
          body: '<html><h1>Something went wrong</h1></html>'
        expect: { ready: false }
