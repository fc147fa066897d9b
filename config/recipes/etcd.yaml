# etcd: ready when /health says true
#
# /health checks for alarms, for a leader and that a read works. A restart clears no
# alarm, and makes a lost quorum worse.
# You supply: with client TLS on, an https URL and `tls`, or the address from
#   --listen-metrics-urls.
# Warning: an alarm such as NOSPACE makes every member unready at once. Clear it through
#   a pod, not the Service.
# Warning: peers must find each other before they are ready. Set
#   publishNotReadyAddresses on their headless Service, and podManagementPolicy:
#   Parallel on the StatefulSet.
# Source: github.com/etcd-io/etcd, server/etcdserver/api/etcdhttp/health.go
checks:
  etcd:
    http:
      url: http://localhost:2379/health
      # /health hangs on a member that has just lost its quorum.
      alivePath: /version
    ready:
      - json: $.health
        equals: "true"
    live:
      - status: any
    tests:
      - name: healthy
        given:
          body: '{"health": "true"}'
        expect: { ready: true, live: true }
      - name: no quorum
        given:
          status: 503
          body: '{"health": "false", "reason": "RAFT NO LEADER"}'
        expect: { ready: false, live: true }
      - name: an alarm
        given:
          status: 503
          body: '{"health": "false", "reason": "ALARM CORRUPT"}'
        expect: { ready: false, live: true }
      - name: false fails whatever the status
        given:
          body: '{"health": "false"}'
        expect: { ready: false, live: true }
      - name: an HTML error page is no reason to restart
        given:
          status: 502
          body: '<html><h1>Something went wrong</h1></html>'
        expect: { ready: false, live: true }
