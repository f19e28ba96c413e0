title: Datadog
urls: [https://api.datadoghq.com]
also_on: ["https://*.datadoghq.com", "https://*.datadoghq.eu", "https://*.ddog-gov.com"]
headers: [Dd-Api-Key, Dd-Application-Key]
env: [DD_API_KEY, DATADOG_API_KEY]
second_env: [DD_APP_KEY, DATADOG_APP_KEY, DD_APPLICATION_KEY]
import:
  companions: [DD_SITE, DATADOG_SITE, DATADOG_HOST, DD_URL, DD_DD_URL]
  server: api_host
session: read metrics, logs, traces, monitors and dashboards

actions:
  read:
    class: routine
    match:
      GET /api/: Read from Datadog
      POST /api/v2/(logs/events|spans/events|rum/events|events|audit/events|security_monitoring/signals)/search: Search Datadog
      POST /api/v2/(logs|spans|rum)/analytics/aggregate: Query Datadog
      POST /api/(v2/query/timeseries|v2/query/scalar|v1/logs-queries/list|v1/monitor/validate): Query Datadog

  read_secrets:
    class: high_impact
    reads: true
    impact: The answer may hold a secret that Yett cannot mask.
    match:
      GET /api/(v1|v2)/(api_key|api_keys|application_key|application_keys|current_user/application_keys|service_accounts)/...: Read Datadog's keys
      GET /api/v1/(synthetics/variables|integration)/...: Read variables or integrations, with their keys

  send_telemetry:
    class: bounded
    scope: telemetry
    similar: sending metrics, events and logs
    match:
      POST /api/(v1|v2)/(series|events|logs|check_run|distribution_points): Send metrics, events or logs

  add_dashboards:
    class: bounded
    scope: dashboards
    similar: adding dashboards and notebooks
    match:
      POST /api/v1/(dashboard|notebooks): Add a dashboard or notebook

  change_alerts:
    class: high_impact
    impact: Someone may be paged, or not be.
    match:
      POST /api/v1/monitor/{id}/(mute|unmute): Mute or unmute the monitor {id}
      (POST|PUT) /api/v1/monitor/...: Add or change a monitor
      (POST|PUT|PATCH) /api/(v1|v2)/downtime/...: Schedule or change a downtime

  delete:
    class: high_impact
    impact: It may not be possible to undo this.
    match:
      DELETE /api/{version}/{what...}: Delete {what} on Datadog

  mint_credentials:
    class: prohibited
    impact: It makes a key or token that works without Yett.
    match:
      POST /api/(v1|v2)/(api_key|api_keys|application_key|current_user/application_keys|service_accounts/{id}/application_keys|org): Make a Datadog key
