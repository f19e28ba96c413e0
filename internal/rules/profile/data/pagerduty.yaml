title: PagerDuty
urls: [https://api.pagerduty.com, https://api.eu.pagerduty.com]
headers: [Authorization]
scheme: Token token=
env: [PAGERDUTY_TOKEN, PAGERDUTY_API_KEY, PAGERDUTY_API_TOKEN]
import:
  stems: [PAGERDUTY]
session: read incidents, services, schedules and who is on call
scope: the incident {incident}
similar: adding notes to {scope}

actions:
  read:
    class: routine
    match:
      GET /: Read from PagerDuty
      POST /analytics/(metrics|raw)/: Query PagerDuty's analytics

  read_secrets:
    class: high_impact
    reads: true
    impact: The answer may hold a secret that Yett cannot mask.
    match:
      GET /(services/{id}/integrations|event_orchestrations|rulesets|extensions|webhook_subscriptions)/...: Read integration keys
      GET /services/... if include~integrations: Read services, with their integration keys

  add_notes:
    class: bounded
    match:
      POST /incidents/{incident}/notes: Add a note to the incident {incident}

  respond:
    class: high_impact
    impact: Someone may be paged, or not be.
    match:
      POST /incidents: Open an incident, which pages someone
      PUT /incidents: Change several incidents
      PUT /incidents/{id}: Set the incident {id} to {incident.status} || Change the incident {id}
      (POST|PUT) /incidents/{id}/: Change the incident {id}, or tell people of it
      (POST|PUT) /(schedules|escalation_policies|maintenance_windows)/...: Change who is paged, and when

  delete:
    class: high_impact
    impact: It may not be possible to undo this.
    match:
      DELETE /{what...}: Delete {what} on PagerDuty

  mint_credentials:
    class: prohibited
    impact: It makes a key or token that works without Yett.
    match:
      POST /(services|event_orchestrations)/{id}/integrations: Make an integration key for {id}
