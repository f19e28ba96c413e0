title: Stripe
urls: [https://api.stripe.com, https://files.stripe.com]
prefix: sk_
env: [STRIPE_SECRET_KEY, STRIPE_API_KEY]
import:
  stems: [STRIPE]
session: read customers, payments, invoices and the like
account_headers: [Stripe-Account, Stripe-Context]
decimals:
  0: [bif, clp, djf, gnf, jpy, kmf, krw, mga, pyg, rwf, ugx, vnd, vuv, xaf, xof, xpf]
  3: [bhd, jod, kwd, omr, tnd]

# A refund states no currency: it is the payment's.
learn:
  - from: ["(GET|POST) /v1/(charges|payment_intents|transfers)", "GET /v1/(charges|payment_intents|transfers)/{id}"]
    id: id
    keep: [currency]

actions:
  read:
    class: routine
    match:
      GET /(v1|v2)/{what...}: Read {what} from Stripe
      POST /v1/invoices/create_preview: Preview an invoice, and save nothing

  read_secrets:
    class: high_impact
    reads: true
    impact: The answer may hold a secret that Yett cannot mask.
    match:
      GET /v1/apps/secrets/...: Read an app's secrets
      GET /v1/issuing/cards/...: Read issued cards, perhaps with their numbers
      GET /v2/core/claimable_sandboxes/...: Read a sandbox's keys
      GET /v1/(file_links|forwarding/requests|identity/verification_reports|identity/verification_sessions)/...: Read private links, forwarded requests or identity documents

  edit_customers:
    class: bounded
    scope: customers
    similar: adding customers and editing their names, addresses, descriptions and metadata
    match:
      POST /v1/customers only name,email,phone,description,address,shipping,metadata,preferred_locales,expand: Add a customer[, {email|name}]
      POST /v1/customers/{id} only name,phone,description,address,shipping,metadata,preferred_locales,expand: Edit the customer {id}

  edit_notes:
    class: bounded
    scope: notes
    similar: editing the descriptions and metadata of payments, invoices, subscriptions and products
    match:
      POST /v1/(charges|payment_intents|refunds|payouts|transfers|invoices|subscriptions|products|prices)/{id} only description,metadata,expand: Edit the description or metadata of {id}

  edit_catalog:
    class: bounded
    scope: catalog
    similar: adding products and prices
    match:
      POST /v1/products: Add the product {name}
      POST /v1/prices only product,product_data,currency,unit_amount,recurring,nickname,metadata,tax_behavior,expand: Add a price[ of {unit_amount in currency}][ to {product}]

  refund:
    class: high_impact
    impact: Money moves, and cannot be called back.
    match:
      POST /v1/refunds: Refund {amount in charge.currency|payment_intent.currency|currency} of {charge|payment_intent} || Refund all of {charge|payment_intent}
      POST /v1/charges/{charge}/(refund|refunds): Refund {amount in charge.currency} of {charge} || Refund all of {charge}
      POST /v1/application_fees/{fee}/refunds: Refund the fee {fee}
      POST /v1/credit_notes: Credit the invoice {invoice}
      POST /v1/transfers/{transfer}/reversals: Reverse {amount in transfer.currency} of {transfer} || Reverse all of {transfer}
      POST /v1/terminal/readers/{reader}/refund_payment: Refund {charge|payment_intent} on the reader {reader}
      POST /v1/customers/{customer}/balance_transactions: Change the balance of {customer}[ by {amount in currency}]
      POST /v1/disputes/{dispute}/close: Concede the dispute {dispute}

  pay_out:
    class: high_impact
    impact: Money moves, and cannot be called back.
    match:
      POST /v1/payouts: Pay out {amount in currency}[ to {destination}]
      POST /v1/transfers: Transfer {amount in currency} to {destination}
      POST /v1/topups: Top up by {amount in currency}
      POST /v1/payouts/{payout}/(cancel|reverse): Cancel or reverse the payout {payout}
      POST /v1/treasury/(outbound_payments|outbound_transfers|inbound_transfers): Move {amount in currency}[ from {financial_account}]
      POST /v2/money_management/(outbound_payments|inbound_transfers): Move {amount.value in amount.currency}
      POST /(v1/treasury|v1/issuing|v1/climate|v2/money_management)/{what...}: "Change how money leaves: {what}"

  charge:
    class: high_impact
    impact: A customer may be charged, or told.
    match:
      POST /v1/(charges|payment_intents): Start a payment of {amount in currency}[ by {customer}]
      POST /v1/(charges|payment_intents)/{id}/(capture|confirm): Take the payment {id}
      POST /v1/invoices/{invoice}/pay: Collect the invoice {invoice}
      POST /v1/invoices/{invoice}/(send|finalize): Issue the invoice {invoice}
      POST /v1/subscriptions: Subscribe {customer}
      POST /v1/(subscriptions|subscription_items|subscription_schedules)/...: Change a subscription
      POST /v1/(invoices|invoiceitems|quotes)/...: Change an invoice or quote
      POST /v1/(charges|payment_intents|setup_intents|payment_methods|payment_records|sources|refunds|disputes)/...: Change a payment, or a way to pay
      POST /v1/(checkout|payment_links|coupons|promotion_codes|credit_notes|billing|plans|terminal)/...: Change what customers can buy, or what they pay

  change_settings:
    class: high_impact
    match:
      POST /v1/accounts/{account}/external_accounts/...: Change the bank account of {account}
      POST /(v1/accounts|v2/core/accounts)/...: Change a connected account
      POST /(v1/webhook_endpoints|v2/core/event_destinations)/...: Change where Stripe sends events[, to {url}]
      POST /v1/customers/...: Change a customer's billing
      POST /v1/(products|prices|tax|tax_rates|tax_ids|shipping_rates|radar|balance_settings)/...: Change prices, tax or risk settings
      POST /(v1|v2)/test_helpers/{what...}: Simulate {what} in test mode

  delete:
    class: high_impact
    impact: It may not be possible to undo this.
    match:
      DELETE /v1/subscriptions/{id}: Cancel the subscription {id}
      DELETE /v1/customers/{id}: Delete the customer {id}, and cancel their subscriptions
      DELETE /(v1|v2)/{what...}: Delete {what} on Stripe

  mint_credentials:
    class: prohibited
    impact: It makes a key or token that works without Yett.
    match:
      POST /v1/(ephemeral_keys|account_sessions|customer_sessions|terminal/connection_tokens): Make a short-lived Stripe key
      POST /(v1/accounts/{account}/login_links|v1/account_links|v2/core/account_links): Make a link that signs in to a connected account
      POST /(v2/billing/meter_event_session|v2/core/claimable_sandboxes|oauth/token): Make a Stripe key
