# Patroni: ready as a running primary or a streaming replica
#
# /health answers 200 whenever PostgreSQL runs. That includes a replica whose data is going
# stale, because it does not stream or has paused replay. The leader of a standby cluster may
# follow a WAL archive instead of streaming.
#
# Patroni itself restarts PostgreSQL, and stops it during a switchover, so this recipe neither
# restarts nor drains the pod. A Service for writes should select the primary by its role label.
#
# You supply: Patroni 3.0.4 or later. Older replicas report no replication_state, and are never
#   ready.
# Source: github.com/patroni/patroni, patroni/api.py and docs/releases.rst
x-pod:
  sidePort: true
checks:
  patroni:
    http:
      url: http://localhost:8008/health
      # /health queries PostgreSQL; this path does not.
      alivePath: /liveness
    ready:
      - json: $.state
        equals: running
      - any:
          - json: $.role
            oneOf: [primary, master]
          - all:
              - json: $.role
                equals: replica
              - json: $.replication_state
                equals: streaming
          - all:
              - json: $.role
                equals: standby_leader
              - json: $.replication_state
                oneOf: [streaming, in archive recovery]
      - not:
          json: $.xlog.paused
          equals: true
        unknown: pass
    tests:
      - name: a primary, under its older name
        given:
          body: '{"state": "running", "role": "master"}'
        expect: { ready: true }
      - name: a streaming replica
        given:
          body: '{"state": "running", "role": "replica", "replication_state": "streaming"}'
        expect: { ready: true }
      - name: a replica that does not stream
        given:
          body: '{"state": "running", "role": "replica"}'
        expect: { ready: false }
      - name: a replica with replay paused
        given:
          body: '{"state": "running", "role": "replica", "replication_state": "streaming", "xlog": {"paused": true}}'
        expect: { ready: false }
      - name: a standby leader fed by an archive
        given:
          body: '{"state": "running", "role": "standby_leader", "replication_state": "in archive recovery"}'
        expect: { ready: true }
      - name: a crash is left to Patroni
        given:
          status: 503
          body: '{"state": "crashed", "role": "primary"}'
        expect: { ready: false }
      - name: an HTML error page
        given:
          status: 502
          body: '<html><h1>Something went wrong</h1></html>'
        expect: { ready: false }
