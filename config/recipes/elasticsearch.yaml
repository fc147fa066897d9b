# Elasticsearch: ready when the node has a master
#
# A node with no master holds the request, and then answers 503. Every colour is ready, because
# the colour describes the whole cluster. Otherwise one red index would make all nodes unready
# at once, and cut off both the healthy indices and the API that repairs the red index.
#
# You supply: an https URL, `tls` and `auth`, if security is on. The official image turns it on.
# You supply: publishNotReadyAddresses on the headless Service, and podManagementPolicy:
#   Parallel on the StatefulSet. The replicas must reach each other before they can be ready.
# Source: https://github.com/elastic/helm-charts/issues/376
# Source: https://github.com/elastic/helm-charts/issues/279
x-pod:
  readyNeedsPeers: true
checks:
  elasticsearch:
    http:
      url: http://localhost:9200/_cluster/health
      # A node with no master holds the health request while it waits for one.
      alivePath: /
    hint: with security on, as in the image, give an https URL, tls and auth
    ready:
      - json: $.status
        oneOf: [green, yellow, red]
    tests:
      - name: green
        given:
          body: '{"status": "green"}'
        expect: { ready: true }
      - name: yellow still serves
        given:
          body: '{"cluster_name": "red", "status": "yellow"}'
        expect: { ready: true }
      - name: one red index leaves the others serving
        given:
          body: '{"status": "red"}'
        expect: { ready: true }
      - name: no master
        given:
          status: 503
          body: '{"error": {"type": "master_not_discovered_exception"}, "status": 503}'
        expect: { ready: false }
      - name: no credentials
        given:
          status: 401
          body: '{"error": {"type": "security_exception"}, "status": 401}'
        expect: { ready: false }
      - name: an HTML error page
        given:
          status: 502
          body: '<html><h1>Something went wrong</h1></html>'
        expect: { ready: false }
