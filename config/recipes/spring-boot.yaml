# Spring Boot: ready when /actuator/health says UP
#
# The top-level status includes dependencies, so it decides only readiness. UNKNOWN comes with a
# 200, and is unready. OUT_OF_SERVICE also occurs at start-up, so it does not start a drain.
#
# The livenessState component describes the app itself, so the app is restarted when
# livenessState is DOWN. The exception is start-up, when livenessState is DOWN and
# readinessState is OUT_OF_SERVICE. An app that reports both is not restarted.
#
# You supply: Actuator. For liveness to see livenessState, set
#   management.endpoint.health.probes.enabled=true and
#   management.endpoint.health.show-components=always. If your liveness probe calls
#   /actuator/health/liveness, inject keeps that probe, and you need not show components.
# Source: github.com/spring-projects/spring-boot, LivenessStateHealthIndicator.java,
#   ReadinessStateHealthIndicator.java and ApplicationAvailability.java
checks:
  spring-boot:
    http:
      url: http://localhost:8080/actuator/health
      # If every thread waits for the database, no path answers, but the port stays open.
      aliveIfConnects: true
    ready:
      - json: $.status
        equals: UP
    live:
      - status: any
      - any:
          - not:
              json: $.components.livenessState.status
              equals: DOWN
            unknown: pass
          - json: $.components.readinessState.status
            equals: OUT_OF_SERVICE
    tests:
      - name: up
        given:
          body: '{"status": "UP", "groups": ["liveness"]}'
        expect: { ready: true, live: true }
      - name: unknown comes with a 200
        given:
          body: '{"status": "UNKNOWN"}'
        expect: { ready: false, live: true }
      - name: a dependency is down
        given:
          status: 503
          body: '{"status": "DOWN", "components": {"redis": {"status": "DOWN"}, "livenessState": {"status": "UP"}}}'
        expect: { ready: false, live: true }
      - name: down with the components hidden
        given:
          status: 503
          body: '{"status": "DOWN"}'
        expect: { ready: false, live: true }
      - name: refusing traffic
        given:
          status: 503
          body: '{"status": "OUT_OF_SERVICE"}'
        expect: { ready: false, live: true }
      - name: the app says it is broken
        given:
          status: 503
          body: '{"status": "DOWN", "components": {"livenessState": {"status": "DOWN"}}}'
        expect: { ready: false, live: false }
      - name: broken after it has started
        given:
          status: 503
          body: '{"status": "DOWN", "components": {"livenessState": {"status": "DOWN"}, "readinessState": {"status": "UP"}}}'
        expect: { ready: false, live: false }
      - name: the port is open before the app has started
        given:
          status: 503
          body: '{"status": "DOWN", "components": {"livenessState": {"status": "DOWN"}, "readinessState": {"status": "OUT_OF_SERVICE"}}}'
        expect: { ready: false, live: true }
      - name: an HTML error page is no reason to restart
        given:
          status: 500
          body: '<html><h1>Something went wrong</h1></html>'
        expect: { ready: false, live: true }
