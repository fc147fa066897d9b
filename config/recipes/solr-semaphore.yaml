# Solr: ready while a core's healthcheck file exists
#
# This check runs no query. Solr answers 200 for both "enabled" and "disabled". You drain the
# node with action=disable, and bring it back with action=enable. Each pod has its own file, so
# send both actions to the pod and not to the Service. A new core starts out disabled.
#
# You supply: the core's name, in the environment variable SOLR_CORE or in your own URL, and a
#   healthcheckFile on the core's ping handler.
# Source: github.com/apache/solr, PingRequestHandler.java
checks:
  solr-semaphore:
    http:
      url: http://localhost:8983/solr/${SOLR_CORE}/admin/ping?action=status&wt=json
      # The ping can wait for a core; the root page does not.
      alivePath: /
    ready:
      - json: $.status
        equals: enabled
    drainWhen:
      - json: $.status
        equals: disabled
    tests:
      - name: enabled
        given:
          body: '{"status": "enabled"}'
        expect: { ready: true, draining: false }
      - name: disabled comes with a 200, and drains
        given:
          body: '{"responseHeader": {"status": 0}, "status": "disabled"}'
        expect: { ready: false, draining: true }
      - name: no file is configured
        given:
          status: 503
          body: '{"error": {"msg": "healthcheck not configured"}}'
        expect: { ready: false, draining: false }
      - name: an unknown core
        given:
          status: 404
          body: '<html>Not Found</html>'
        expect: { ready: false, draining: false }
