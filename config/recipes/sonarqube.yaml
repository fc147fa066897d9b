# SonarQube: ready when /api/system/status says UP
#
# Every state comes with a 200. None calls for a restart: DOWN is usually a failed
# migration, which needs a database restore, and DB_MIGRATION_RUNNING must not be cut.
# RESTARTING means that an admin has asked for a restart.
# Warning: DB_MIGRATION_NEEDED is unready, which hides the page that starts the
#   migration from the Service. Reach it with `kubectl port-forward`.
# Source: github.com/SonarSource/sonarqube, StatusAction.java
checks:
  sonarqube:
    http:
      url: http://localhost:9000/api/system/status
      # Tomcat refuses this path itself, before any filter can wait for the database.
      alivePath: /%zz
    ready:
      - json: $.status
        equals: UP
    live:
      - status: any
    drainWhen:
      - json: $.status
        equals: RESTARTING
    tests:
      - name: up
        given:
          body: '{"id": "X1", "status": "UP"}'
        expect: { ready: true, live: true, draining: false }
      - name: UP elsewhere in the body does not count
        given:
          body: '{"id": "UP", "status": "STARTING"}'
        expect: { ready: false, live: true, draining: false }
      - name: a migration is left to finish
        given:
          body: '{"status": "DB_MIGRATION_RUNNING"}'
        expect: { ready: false, live: true, draining: false }
      - name: a failed migration survives a restart
        given:
          body: '{"status": "DOWN"}'
        expect: { ready: false, live: true, draining: false }
      - name: a requested restart drains
        given:
          body: '{"status": "RESTARTING"}'
        expect: { ready: false, live: true, draining: true }
      - name: an HTML error page is no reason to restart
        given:
          status: 502
          body: '<html><h1>Something went wrong</h1></html>'
        expect: { ready: false, live: true, draining: false }
