# SonarQube: ready when it is UP, or being upgraded
#
# SonarQube answers 200 in every state. After an upgrade it says DB_MIGRATION_NEEDED until an
# admin opens /setup, and then DB_MIGRATION_RUNNING. Both states are ready, so that the admin
# can reach that page. SonarSource's own chart does the same. RESTARTING means that an admin has
# asked for a restart.
#
# This recipe never restarts SonarQube. DOWN usually means a failed migration, which needs a
# database restore.
#
# Source: github.com/SonarSource/sonarqube, StatusAction.java
# Source: github.com/SonarSource/helm-chart-sonarqube, the readiness probe
checks:
  sonarqube:
    http:
      url: http://localhost:9000/api/system/status
      # If every thread waits for the database, no path answers, but the port stays open.
      aliveIfConnects: true
    ready:
      - json: $.status
        oneOf: [UP, DB_MIGRATION_NEEDED, DB_MIGRATION_RUNNING]
    drainWhen:
      - json: $.status
        equals: RESTARTING
    tests:
      - name: up
        given:
          body: '{"id": "X1", "status": "UP"}'
        expect: { ready: true, draining: false }
      - name: UP elsewhere in the body does not count
        given:
          body: '{"id": "UP", "status": "STARTING"}'
        expect: { ready: false, draining: false }
      - name: an upgrade needs its /setup page
        given:
          body: '{"status": "DB_MIGRATION_NEEDED"}'
        expect: { ready: true, draining: false }
      - name: a migration shows its progress
        given:
          body: '{"status": "DB_MIGRATION_RUNNING"}'
        expect: { ready: true, draining: false }
      - name: a failed migration survives a restart
        given:
          body: '{"status": "DOWN"}'
        expect: { ready: false, draining: false }
      - name: a requested restart drains
        given:
          body: '{"status": "RESTARTING"}'
        expect: { ready: false, draining: true }
      - name: an HTML error page
        given:
          status: 502
          body: '<html><h1>Something went wrong</h1></html>'
        expect: { ready: false, draining: false }
