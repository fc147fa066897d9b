# Elasticsearch: ready when the cluster is green or yellow
#
# Red comes with a 200. Yellow only lacks replicas, and is normal in a rolling restart.
# No colour calls for a restart.
# You supply: with security on, an https URL, `tls` and `auth`.
# Warning: the colour is the cluster's, so red makes every node unready at once, and
#   hides the API that repairs it from the Service.
# Warning: peers must find each other before they are ready. Set
#   publishNotReadyAddresses on their headless Service, and podManagementPolicy:
#   Parallel on the StatefulSet.
# Source: https://github.com/elastic/helm-charts/issues/376
# Source: https://github.com/elastic/helm-charts/issues/279
checks:
  elasticsearch:
    http:
      url: http://localhost:9200/_cluster/health
      # A node with no master holds the health request while it waits for one.
      alivePath: /
    ready:
      - json: $.status
        oneOf: [green, yellow]
    live:
      - status: any
    tests:
      - name: green
        given:
          body: '{"status": "green"}'
        expect: { ready: true, live: true }
      - name: yellow still serves
        given:
          body: '{"cluster_name": "red", "status": "yellow"}'
        expect: { ready: true, live: true }
      - name: red comes with a 200
        given:
          body: '{"cluster_name": "green", "status": "red"}'
        expect: { ready: false, live: true }
      - name: no master
        given:
          status: 503
          body: '{"error": {"type": "master_not_discovered_exception"}, "status": 503}'
        expect: { ready: false, live: true }
      - name: no credentials
        given:
          status: 401
          body: '{"error": {"type": "security_exception"}, "status": 401}'
        expect: { ready: false, live: true }
      - name: an HTML error page is no reason to restart
        given:
          status: 502
          body: '<html><h1>Something went wrong</h1></html>'
        expect: { ready: false, live: true }
