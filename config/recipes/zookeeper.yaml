# ZooKeeper: ready when srvr shows it in a quorum or standalone
#
# The command ruok says imok even without a quorum, so the check sends srvr. A read-only server
# is cut off from the quorum, so it is unready. This recipe never restarts ZooKeeper, because a
# restart would only delay the election.
#
# You supply: srvr in 4lw.commands.whitelist, if you have changed that list.
# You supply: publishNotReadyAddresses on the headless Service, and podManagementPolicy:
#   Parallel on the StatefulSet. The replicas must reach each other before they can be ready.
# Source: github.com/apache/zookeeper, StatCommand.java
x-pod:
  readyNeedsPeers: true
checks:
  zookeeper:
    tcp:
      address: localhost:2181
      send: srvr
    ready:
      - matches: '(?m)^Mode: (leader|follower|observer|standalone)\r?$'
    tests:
      - name: a leader
        given:
          body: "Zxid: 0x1\nMode: leader\nNode count: 5\n"
        expect: { ready: true }
      - name: standalone
        given:
          body: "Zxid: 0x1\nMode: standalone\nNode count: 5\n"
        expect: { ready: true }
      - name: read-only
        given:
          body: "Zxid: 0x1\nMode: read-only\nNode count: 5\n"
        expect: { ready: false }
      - name: no quorum
        given:
          body: "not currently serving requests\n"
        expect: { ready: false }
      - name: srvr is not allowed
        given:
          body: "srvr is not executed because it is not in the whitelist.\n"
        expect: { ready: false }
