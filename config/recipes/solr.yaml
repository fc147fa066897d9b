# Solr: ready when a core answers its ping query
#
# A node that is cut off from ZooKeeper still says OK, but its results may be stale. zkConnected
# turns false when the ZooKeeper session expires. In a standalone Solr, zkConnected is null or
# absent.
#
# "Service disabled" means that the ping handler has a healthcheckFile, and that the file is
# missing. A new core has no such file until you send action=enable.
#
# You supply: the core's name, in the environment variable SOLR_CORE or in your own URL. The pod
#   is unready without that core, so create the core at start-up, as solr-precreate does.
# Source: github.com/apache/solr, PingRequestHandler.java
checks:
  solr:
    http:
      url: http://localhost:8983/solr/${SOLR_CORE}/admin/ping?wt=json
      # The ping can wait for a core or a searcher; the root page does not.
      alivePath: /
    ready:
      - json: $.status
        equals: OK
      - not:
          json: $.responseHeader.zkConnected
          equals: false
        unknown: pass
    drainWhen:
      - json: $.error.msg
        equals: Service disabled
    tests:
      - name: standalone
        given:
          body: '{"responseHeader": {"zkConnected": null}, "status": "OK"}'
        expect: { ready: true, draining: false }
      - name: connected to ZooKeeper
        given:
          body: '{"responseHeader": {"zkConnected": true}, "status": "OK"}'
        expect: { ready: true, draining: false }
      - name: OK without ZooKeeper
        given:
          body: '{"responseHeader": {"zkConnected": false}, "status": "OK"}'
        expect: { ready: false, draining: false }
      - name: a removed semaphore drains
        given:
          status: 503
          body: '{"error": {"msg": "Service disabled"}}'
        expect: { ready: false, draining: true }
      - name: a loading core is not a drain
        given:
          status: 503
          body: '{"error": {"msg": "SolrCore is loading"}}'
        expect: { ready: false, draining: false }
      - name: an unknown core
        given:
          status: 404
          body: '<html>Not Found</html>'
        expect: { ready: false, draining: false }
