# MongoDB: ready as a primary, a secondary, an arbiter or a router
#
# The check sends `hello`, which needs no login. A `ping` would wrongly pass before a replica
# set is initiated, during an initial sync and during shutdown. A standalone server and a router
# both report that they are a writable primary. Code 91 means the quiesce period that follows
# SIGTERM.
#
# You supply: publishNotReadyAddresses on the headless Service, and podManagementPolicy:
#   Parallel on the StatefulSet. The replicas must reach each other before they can be ready.
# Source: https://www.mongodb.com/docs/manual/reference/command/hello/
x-pod:
  readyNeedsPeers: true
checks:
  mongodb:
    mongodb: localhost:27017
    ready:
      - any:
          - json: $.isWritablePrimary
            equals: true
          - json: $.secondary
            equals: true
          - json: $.arbiterOnly
            equals: true
    drainWhen:
      - json: $.code
        equals: 91
    tests:
      - name: a primary
        given:
          body: '{"isWritablePrimary": true, "ok": 1}'
        expect: { ready: true, draining: false }
      - name: a secondary
        given:
          body: '{"isWritablePrimary": false, "secondary": true, "ok": 1}'
        expect: { ready: true, draining: false }
      - name: not yet in a replica set
        given:
          body: '{"isWritablePrimary": false, "secondary": false, "isreplicaset": true, "ok": 1}'
        expect: { ready: false, draining: false }
      - name: shutting down drains
        given:
          body: '{"ok": 0, "code": 91, "codeName": "ShutdownInProgress"}'
        expect: { ready: false, draining: true }
