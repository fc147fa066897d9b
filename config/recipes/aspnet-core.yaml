# ASP.NET Core: ready when health is Healthy or Degraded
#
# The default body is one word. A JSON response writer usually puts the same word in "status".
# Unhealthy most often means that a dependency has failed, so it does not restart the app.
#
# You supply: app.MapHealthChecks("/healthz"), on a port that does not redirect to HTTPS.
# Source: github.com/dotnet/aspnetcore, HealthCheckOptions.cs
checks:
  aspnet-core:
    http:
      url: http://localhost:8080/healthz
      # A health check can wait for a dead dependency. A 404 from this path will do.
      alivePath: /alive
    ready:
      - any:
          - oneOf: [Healthy, Degraded]
          - json: $.status
            oneOf: [Healthy, Degraded]
    tests:
      - name: healthy
        given:
          body: "Healthy\n"
        expect: { ready: true }
      - name: degraded still serves
        given:
          body: "Degraded\n"
        expect: { ready: true }
      - name: unhealthy fails even when mapped to 200
        given:
          body: 'Unhealthy'
        expect: { ready: false }
      - name: a JSON response writer
        given:
          body: '{"status": "Healthy", "entries": {}}'
        expect: { ready: true }
      - name: only the top-level status counts
        given:
          body: '{"status": "Unhealthy", "entries": {"self": {"status": "Healthy"}}}'
        expect: { ready: false }
      - name: an HTML error page
        given:
          status: 500
          body: '<html><h1>Something went wrong</h1></html>'
        expect: { ready: false }
