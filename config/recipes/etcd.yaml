# etcd: ready when /health says true
#
# /health checks for alarms, for a leader and that a read works. The NOSPACE alarm is left
# out, as in etcd's own /readyz: it is the whole cluster's, reads still work, and an operator
# clears it through the Service. A restart clears no alarm, and makes a lost quorum worse. A
# member that starts without a quorum answers nothing at all, so silence is no reason to restart.
# You supply: with client TLS on, an https URL and `tls`, or the address from
#   --listen-metrics-urls.
# You supply: publishNotReadyAddresses on the headless Service, and podManagementPolicy:
#   Parallel on the StatefulSet, since peers must find each other before they are ready.
# Source: github.com/etcd-io/etcd, server/etcdserver/api/etcdhttp/health.go
x-pod:
  readyNeedsPeers: true
checks:
  etcd:
    http:
      url: http://localhost:2379/health?exclude=NOSPACE
      # /health hangs on a member that has just lost its quorum.
      alivePath: /version
    ready:
      - json: $.health
        equals: "true"
    tests:
      - name: healthy
        given:
          body: '{"health": "true"}'
        expect: { ready: true }
      - name: no quorum
        given:
          status: 503
          body: '{"health": "false", "reason": "RAFT NO LEADER"}'
        expect: { ready: false }
      - name: an alarm
        given:
          status: 503
          body: '{"health": "false", "reason": "ALARM CORRUPT"}'
        expect: { ready: false }
      - name: false fails whatever the status
        given:
          body: '{"health": "false"}'
        expect: { ready: false }
      - name: an HTML error page
        given:
          status: 502
          body: '<html><h1>Something went wrong</h1></html>'
        expect: { ready: false }
