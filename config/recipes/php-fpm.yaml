# PHP-FPM: ready while at most 10 requests wait for a worker
#
# The rules read the current queue, because the "max" counters record past peaks and never fall.
# To change the limit of 10, give your own `ready` list. An unready pod works through its queue,
# and then becomes ready again. If FPM is dead, the web server answers 502.
#
# On a Unix socket FPM cannot measure its queue, and reports 0 for both the queue and its
# capacity. Such a pool is ready while it has an idle worker, or can start one.
#
# You supply: pm.status_path = /fpm-status, and a web server in the pod that passes that path to
#   FPM. Without pm.status_listen, the status request itself takes a worker, so a static pool on
#   a Unix socket needs at least two workers.
# Source: https://www.php.net/manual/de/fpm.status.php
# Source: github.com/php/php-src, sapi/fpm/www.conf.in
x-pod:
  sidePort: true
checks:
  php-fpm:
    http:
      url: http://localhost:80/fpm-status?json
      # The web server refuses this path itself, so it never joins FPM's queue.
      alivePath: /%zz
    ready:
      - json: $['listen queue']
        max: 10
      - any:
          - json: $['listen queue len']
            min: 1
          - json: $['idle processes']
            min: 1
          # A pool that can grow is not full with one request, which may be this check.
          - all:
              - json: $['process manager']
                oneOf: [dynamic, ondemand]
              - json: $['active processes']
                max: 1
          - all:
              - json: $['process manager']
                equals: ondemand
              - json: $['max children reached']
                equals: 0
    tests:
      - name: a past peak does not count
        given:
          body: '{"listen queue": 0, "max listen queue": 300, "listen queue len": 511}'
        expect: { ready: true }
      - name: at the limit
        given:
          body: '{"listen queue": 10, "listen queue len": 511}'
        expect: { ready: true }
      - name: over the limit
        given:
          body: '{"listen queue": 11, "listen queue len": 511}'
        expect: { ready: false }
      - name: a Unix socket, with an idle worker
        given:
          body: '{"listen queue": 0, "listen queue len": 0, "idle processes": 1}'
        expect: { ready: true }
      - name: a Unix socket, with every worker busy
        given:
          body: '{"listen queue": 0, "listen queue len": 0, "process manager": "dynamic", "idle processes": 0, "active processes": 5}'
        expect: { ready: false }
      - name: a Unix socket, with workers started on demand
        given:
          body: '{"listen queue": 0, "listen queue len": 0, "process manager": "ondemand", "idle processes": 0, "active processes": 3, "max children reached": 0}'
        expect: { ready: true }
      - name: the app answers instead of the status page
        given:
          body: '<html>Welcome</html>'
        expect: { ready: false }
      - name: an HTML error page
        given:
          status: 502
          body: '<html><h1>Something went wrong</h1></html>'
        expect: { ready: false }
