// An app whose health is what its dependency says: Healthy, Degraded or Unhealthy.
using Microsoft.Extensions.Diagnostics.HealthChecks;

var builder = WebApplication.CreateBuilder(args);
var client = new HttpClient();
builder.Services.AddHealthChecks().AddAsyncCheck("dependency", async cancellation =>
{
    var word = await client.GetStringAsync(builder.Configuration["dependency"], cancellation);
    return new HealthCheckResult(Enum.Parse<HealthStatus>(word));
});

var app = builder.Build();
app.MapHealthChecks("/healthz");
app.MapHealthChecks("/json", new()
{
    ResponseWriter = (context, report) =>
        context.Response.WriteAsJsonAsync(new { Status = report.Status.ToString() }),
});
app.Run();
