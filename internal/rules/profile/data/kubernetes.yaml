title: Kubernetes
also_sent_as: [Authorization]
account_headers: [Impersonate-User, Impersonate-Group]
session: get, list and watch resources other than Secrets, and read logs
scope: "{namespace}"
similar: creating and changing workloads, services and config maps in the namespace {scope} (a workload can use its Secrets and service accounts)

# A pattern is "k8s VERB RESOURCE[.GROUP][/SUBRESOURCE]".
actions:
  read:
    class: routine
    match:
      GET /(api|apis|openapi|version|healthz|livez|readyz)/...: Read what the cluster offers
      k8s get pods/log: Read the log of the pod {name} in the namespace {namespace}
      k8s get *: Get {resource}/{name}[ in the namespace {namespace}]
      k8s list *: List {resource}[ in the namespace {namespace}]
      k8s watch *: Watch {resource}[/{name}][ in the namespace {namespace}]
      k8s create (self|local|)subjectaccessreviews.authorization.k8s.io: Ask what is allowed
      k8s create (selfsubjectrulesreviews.authorization|selfsubjectreviews.authentication).k8s.io: Ask who this is, and what is allowed

  read_secrets:
    class: high_impact
    reads: true
    impact: The answer may hold a secret that Yett cannot mask.
    match:
      k8s (get|list|watch) secrets: Read the Secret {name} in the namespace {namespace} || Read the Secrets[ with {labelSelector}] in the namespace {namespace} || Read the Secrets[ with {labelSelector}] of every namespace
      k8s (get|list|watch) (*tokens.*|oauthclients.*|*/secrets): Read {resource}[/{name}][ in the namespace {namespace}]
      GET /(logs|debug)/...: Read the API server's own logs or memory

  apply:
    class: bounded
    match:
      k8s create (pods|services|configmaps|persistentvolumeclaims|events|(deployments|statefulsets|replicasets).apps|(jobs|cronjobs).batch|horizontalpodautoscalers.autoscaling|poddisruptionbudgets.policy): Create {resource}[/{metadata.name}][ in the namespace {namespace}]
      k8s (update|patch) (pods|services|configmaps|persistentvolumeclaims|events|(deployments|statefulsets|replicasets).apps|(jobs|cronjobs).batch|horizontalpodautoscalers.autoscaling|poddisruptionbudgets.policy): Change {resource}/{name}[ in the namespace {namespace}]
      k8s (update|patch) (deployments|statefulsets|replicasets).apps/scale: Scale {resource}/{name}[ to {spec.replicas}][ in the namespace {namespace}]

  exec:
    class: high_impact
    impact: It can read the pod's secrets, and do whatever the pod can.
    match:
      k8s create pods/exec: Run {command} in the pod {name}[, container {container}], in the namespace {namespace}[, with unseen {input}]
      k8s create pods/attach: Attach to the pod {name} in the namespace {namespace}[, with unseen {input}]
      k8s (update|patch) pods/ephemeralcontainers: Add a debugging container to the pod {name} in the namespace {namespace}

  connect:
    class: high_impact
    impact: Yett does not see what passes through it.
    match:
      k8s create pods/portforward: Forward ports of the pod {name} in the namespace {namespace}
      k8s * */proxy: Reach {resource}/{name}[ in the namespace {namespace}] through the API server

  impersonate:
    class: high_impact
    impact: It runs with someone else's permissions.
    match:
      any if header:impersonate-*: ""

  manage_access:
    class: high_impact
    impact: It changes who can read or change what.
    match:
      k8s create (*.rbac.authorization.k8s.io|*.admissionregistration.k8s.io|serviceaccounts|networkpolicies.networking.k8s.io): Create {resource}[/{metadata.name}][ in the namespace {namespace}]
      k8s (update|patch) (*.rbac.authorization.k8s.io|*.admissionregistration.k8s.io|serviceaccounts|networkpolicies.networking.k8s.io): Change {resource}[/{name}][ in the namespace {namespace}]
      k8s (create|update|patch) secrets: Write the Secret[ {name|metadata.name}] in the namespace {namespace}
      k8s (update|patch) certificatesigningrequests.certificates.k8s.io/*: Decide on the certificate request {name}

  delete:
    class: high_impact
    impact: It may not be possible to undo this.
    match:
      k8s delete namespaces: Delete the namespace {name}, and everything in it
      k8s delete *: Delete {resource}/{name}[ in the namespace {namespace}]
      k8s deletecollection *: Delete all {resource}[ with {labelSelector}][ in the namespace {namespace}]
      k8s create pods/eviction: Evict the pod {name} in the namespace {namespace}

  change_cluster:
    class: high_impact
    impact: It may affect the whole cluster.
    match:
      k8s (create|update|patch) * if namespace~^kube-: ""
      k8s create (namespaces|nodes|persistentvolumes|daemonsets.apps|ingresses.networking.k8s.io|*.storage.k8s.io|*.apiextensions.k8s.io|*.apiregistration.k8s.io): Create {resource}[/{metadata.name}][ in the namespace {namespace}]
      k8s (update|patch) (namespaces|nodes|persistentvolumes|daemonsets.apps|ingresses.networking.k8s.io|*.storage.k8s.io|*.apiextensions.k8s.io|*.apiregistration.k8s.io): Change {resource}[/{name}][ in the namespace {namespace}]

  mint_credentials:
    class: prohibited
    impact: It makes a key or token that works without Yett.
    match:
      k8s create serviceaccounts/token: Make a token for the service account {name} in the namespace {namespace}
      k8s create (certificatesigningrequests|podcertificaterequests).certificates.k8s.io: Ask the cluster for a certificate
      k8s (create|update|patch) secrets if raw-body~kubernetes\.io/service-account-token|bootstrap\.kubernetes\.io/token: Make a token in the namespace {namespace}
      k8s create (oauthaccesstokens.*|tokens.*|tokencredentialrequests.*): Make a token by {resource}
