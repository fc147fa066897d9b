# A pod that is ready only when all four checks pass. Only the `app` check can cause a restart.
checks:
  app:
    grpc: localhost:9090
    live: []
  cache:
    tcp:
      address: localhost:6379
      send: "PING\r\n"
      until: '\n'
    ready:
      - equals: +PONG
    tests:
      - given: { body: "-LOADING\r\n" }
        expect: { ready: false }
  replication:
    http: http://localhost:9100/metrics
    # The page is costly to make, and a short spike in lag should not make the pod unready.
    interval: 15s
    failAfter: 1m
    ready:
      - metric: replication_lag_seconds{role="replica"}
        max: 30
    tests:
      - given: { body: 'replication_lag_seconds{role="replica"} 45' }
        expect: { ready: false }
  warm-up:
    file: /run/app/warmed-up
