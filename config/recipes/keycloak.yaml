# Keycloak: ready when /health/ready says UP
#
# The top-level status covers the database and the cluster. A restart repairs neither, so this
# recipe never restarts Keycloak. Releases that have a shutdown delay announce their shutdown in
# the entry "Graceful Shutdown".
#
# You supply: --health-enabled=true, which opens port 9000, and --metrics-enabled=true, which
#   adds the database to the status.
# You supply: an https URL and `tls`, if the management port uses TLS. On a release that has no
#   management port, give the main port.
# Source: github.com/keycloak/keycloak, docs/guides/observability/health.adoc
# Source: github.com/quarkusio/quarkus, ShutdownReadinessCheck.java
x-pod:
  sidePort: true
checks:
  keycloak:
    http:
      url: http://localhost:9000/health/ready
      # Readiness waits for the database; this path does not.
      alivePath: /health/live
    hint: start Keycloak with --health-enabled=true, and give an https URL and tls if it has a certificate
    ready:
      - json: $.status
        equals: UP
    drainWhen:
      - json: $.checks[?@.name == 'Graceful Shutdown'].status
        equals: DOWN
    tests:
      - name: up, with no checks
        given:
          body: '{"status": "UP", "checks": []}'
        expect: { ready: true, draining: false }
      - name: starting is not a drain
        given:
          status: 503
          body: '{"status": "DOWN", "checks": [{"name": "Graceful Shutdown", "status": "UP"}, {"name": "Keycloak Initialized", "status": "DOWN"}]}'
        expect: { ready: false, draining: false }
      - name: a lost database is not a drain
        given:
          status: 503
          body: '{"status": "DOWN", "checks": [{"name": "Graceful Shutdown", "status": "UP"}, {"name": "database", "status": "DOWN"}]}'
        expect: { ready: false, draining: false }
      - name: shutting down drains
        given:
          status: 503
          body: '{"status": "DOWN", "checks": [{"name": "Graceful Shutdown", "status": "DOWN"}]}'
        expect: { ready: false, draining: true }
      - name: health is not enabled
        given:
          status: 404
          body: '<html>Resource not found</html>'
        expect: { ready: false, draining: false }
