# A config to start from: an app that answers 200 with {"state":"STARTING"} while it boots.
checks:
  app:
    http: http://localhost:8080/status
    # The pod gets traffic only while the app says RUNNING.
    ready:
      - json: $.state
        equals: RUNNING
    # The app is restarted only if it says ERROR or does not answer. An HTML error page passes.
    live:
      - status: any
      - not: { json: $.state, equals: ERROR }
        unknown: pass
    tests:
      - given: { body: '{"state":"RUNNING"}' }
        expect: { ready: true, live: true }
      - given: { body: '{"state":"STARTING"}' }
        expect: { ready: false, live: true }
      - given: { status: 502, body: "<h1>Bad Gateway</h1>" }
        expect: { ready: false, live: true }
      - given: { status: 500, body: '{"state":"ERROR"}' }
        expect: { ready: false, live: false }
