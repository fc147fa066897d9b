# Jenkins: ready when /health says true
#
# /health needs no login, and passes during the setup wizard. While Jenkins loads or restarts,
# it serves an HTML page with a 503. After a failed start or reload, Jenkins shows an error page
# until it is started again. The `live` list recognises that page by its stack trace, so other
# errors do not restart Jenkins.
#
# Before the pod stops, the sidecar tells Jenkins to quiet down. Jenkins answers when its builds
# have ended.
#
# You supply: for the quiet-down call, `auth` with the API token of a user who has
#   Overall/Manage, and a `drain.timeout` as long as a build. Without the token the call fails,
#   and the drain continues.
# You supply: on a release from before mid-2025, which has no /health, `auth` and a URL with the
#   path /api/json?tree=quietingDown. With that URL, the pod drains whenever Jenkins quiets
#   down.
# Source: github.com/jenkinsci/jenkins, HealthCheckAction.java, BootFailure.java and
#   HudsonFailedToLoad/index.jelly
drain:
  notify:
    http:
      url: http://localhost:8080/quietDown?block=true
      method: POST
      followRedirects: true
checks:
  jenkins:
    http:
      url: http://localhost:8080/health
      # Jenkins adds a slash to the path.
      followRedirects: true
      # No answer on an open port means load or a pause, and a restart helps neither.
      aliveIfConnects: true
    ready:
      - any:
          - json: $.status
            equals: true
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
      - name: healthy
        given:
          body: '{"status": true}'
        expect: { ready: true, live: true, draining: false }
      - name: a health check fails
        given:
          status: 503
          body: '{"status": false}'
        expect: { ready: false, live: true, draining: false }
      - name: taking builds, at the older URL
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
