service: billing-api-production
active_owner: billing-oncall
backup_owner: payments-duty-manager
escalation: incident-commander
approval_rules:
  read_customer_records: session
  change_remote_configuration: per_call
  create_vendor_credentials: prohibited
team: payments
credentials: [billing-admin, billing-db]
actions:
  read_customer_records:
    match: ["GET /v1/customers/{id}", "ssh systemctl status *"]
  change_remote_configuration:
    match: ["PATCH /v1/routing/{name}", "git push refs/heads/main"]
    risk: bounded
    rollback: Restore the previous provider with the same call.
    confirm: click
  create_vendor_credentials:
    match: ["POST /v1/vendor-keys"]
---
role: billing-oncall
calendar: attendee.ics
---
role: payments-duty-manager
person: duty-manager
