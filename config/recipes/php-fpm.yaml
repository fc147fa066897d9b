# PHP-FPM: ready while at most 10 requests wait for a worker
#
# Only the present queue counts: the "max" counters record past peaks and never fall.
# The limit of 10 is a choice; give your own `ready` list to change it. The web server
# answers for FPM, so a dead FPM shows as a 502, which is unready but live.
# You supply: pm.status_path = /fpm-status, and a web server in the pod that passes that
#   path to FPM.
# Warning: under overload every pod can go unready at once. Without pm.status_listen the
#   status request waits in the same queue, and is unready as soon as it is late.
# Source: https://www.php.net/manual/de/fpm.status.php
# Source: github.com/php/php-src, sapi/fpm/www.conf.in
checks:
  php-fpm:
    http:
      url: http://localhost:80/fpm-status?json
      # The web server refuses this path itself, so it never joins FPM's queue.
      alivePath: /%zz
    ready:
      - json: $['listen queue']
        max: 10
    live:
      - status: any
    tests:
      - name: a past peak does not count
        given:
          body: '{"listen queue": 0, "max listen queue": 300}'
        expect: { ready: true, live: true }
      - name: at the limit
        given:
          body: '{"listen queue": 10}'
        expect: { ready: true, live: true }
      - name: over the limit
        given:
          body: '{"listen queue": 11}'
        expect: { ready: false, live: true }
      - name: the app answers instead of the status page
        given:
          body: '<html>Welcome</html>'
        expect: { ready: false, live: true }
      - name: an HTML error page is no reason to restart
        given:
          status: 502
          body: '<html><h1>Something went wrong</h1></html>'
        expect: { ready: false, live: true }
