# Jenkins: ready when loaded and not quieting down
#
# While it loads or restarts, Jenkins serves an HTML page with a 503. After a failed
# start or reload it stays on an error page until it is started again; that page is
# known by its stack trace, so other errors restart nothing.
# You supply: `auth` with an API token, unless anonymous users have Overall/Read.
# Warning: being unready hides the setup wizard from the Service. Quieting down hides
#   the UI that cancels it, and the controller from agents that reconnect through the
#   Service.
# Source: github.com/jenkinsci/jenkins, BootFailure.java, HudsonIsRestarting.java and
#   HudsonFailedToLoad/index.jelly
checks:
  jenkins:
    http:
      url: http://localhost:8080/api/json?tree=quietingDown
      # Checking credentials can wait for a directory; this request sends none.
      alivePath: /robots.txt
    ready:
      - json: $.quietingDown
        equals: false
    live:
      - status: any
      - not:
          matches: '\b(HudsonFailedToLoad|JenkinsReloadFailed)\b'
    drainWhen:
      - json: $.quietingDown
        equals: true
    tests:
      - name: taking builds
        given:
          body: '{"quietingDown": false}'
        expect: { ready: true, live: true, draining: false }
      - name: quieting down drains
        given:
          body: '{"quietingDown": true}'
        expect: { ready: false, live: true, draining: true }
      - name: loading
        given:
          status: 503
          body: '<html>Please wait</html>'
        expect: { ready: false, live: true, draining: false }
      - name: no credentials
        given:
          status: 403
          body: '<html>Authentication required</html>'
        expect: { ready: false, live: true, draining: false }
      - name: a failed start restarts
        given:
          status: 500
          body: '<pre>Caused: hudson.util.HudsonFailedToLoad</pre>'
        expect: { ready: false, live: false, draining: false }
      - name: any other HTML error page is no reason to restart
        given:
          status: 500
          body: '<html><h1>Oops!</h1></html>'
        expect: { ready: false, live: true, draining: false }
