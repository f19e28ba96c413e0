title: AWS
urls: ["https://*.amazonaws.com"]
also_on: ["https://*.amazonaws.com.cn", "https://*.api.aws", "https://*.on.aws"]
kind: sigv4
env: [AWS_SECRET_ACCESS_KEY, AWS_ACCESS_KEY_ID, AWS_SESSION_TOKEN]
import:
  companions: [AWS_ENDPOINT_URL, AWS_ENDPOINT_URL_S3, AWS_ENDPOINT, AWS_S3_ENDPOINT, AWS_S3_ENDPOINT_URL, S3_ENDPOINT, S3_ENDPOINT_URL]
  server: given
slashes_in_ids: true
session: list, describe and read resources and their data, and call models

# Services go by the names with which they are signed.
aws:
  # These take an operation's name in a header, a field or a path of a fixed form.
  rpc:
    [acm, acm-pca, aco-automation, airflow-serverless, aoss, application-autoscaling, applicationinsights, apprunner, appstream,
    arc-region-switch, athena, autoscaling, autoscaling-plans, aws-marketplace, b2bi, backup-gateway, bcm-dashboards,
    bcm-data-exports, bcm-pricing-calculator, bcm-recommended-actions, bedrock, billing, budgets, cassandra, ce, cloud9,
    cloudcontrolapi, cloudformation, cloudhsm, cloudsearch, cloudtrail, codebuild, codecommit, codeconnections, codedeploy,
    codepipeline, codestar-connections, cognito-identity, cognito-idp, comprehend, comprehendmedical, compute-optimizer, config,
    cost-optimization-hub, cur, datapipeline, datasync, dax, devicefarm, directconnect, discovery, dms, ds, dynamodb, ec2,
    ec2-instance-connect, ecr, ecr-public, ecs, elasticache, elasticbeanstalk, elasticloadbalancing, elasticmapreduce, events,
    evs, firehose, fms, forecast, frauddetector, freetier, fsx, gamelift, globalaccelerator, glue, health, healthlake, iam,
    identitystore, importexport, inspector, interconnect, invoicing, iotfleetwise, iotsecuredtunneling, iotthingsgraph, kendra,
    kendra-ranking, kinesis, kinesisanalytics, kms, license-manager, lightsail, logs, lookoutequipment, machinelearning,
    marketplacecommerceanalytics, mediastore, memorydb, mgh, monitoring, mturk-requester, network-firewall, odb, organizations,
    partnercentral, partnercentral-account, partnercentral-benefits, partnercentral-channel, partnercentral-selling,
    payment-cryptography, pcs, personalize, pi, pricing, proton, rds, redshift, redshift-data, redshift-serverless, rekognition,
    route53-recovery-cluster, route53domains, route53resolver, sagemaker, sdb, secretsmanager, servicecatalog, servicediscovery,
    servicequotas, ses, shield, sms-voice, snowball, sns, sqs, ssm, ssm-contacts, sso, states, storagegateway, sts, support, swf,
    tagging, textract, timestream, timestream-influxdb, transcribe, transfer, translate, verifiedpermissions, voiceid, waf,
    waf-regional, wafv2, workmail, workspaces, workspaces-instances]
  # In these, a POST to /list-things is the operation ListThings.
  named_paths:
    [account, appflow, application-signals, aws-marketplace, bedrock, billingconductor, chatbot, codeguru-security,
    codestar-notifications, connect, controlcatalog, controltower, drs, imagebuilder, ivs, ivschat, kinesisvideo, lakeformation,
    launchwizard, managedblockchain-query, mgn, migrationhub-strategy, mpa, oam, observabilityadmin, ram, rbin, resiliencehub,
    resource-explorer-2, resource-groups, s3vectors, sagemaker, sagemaker-geospatial, savingsplans, securityagent, signin,
    ssm-guiconnect, ssm-incidents, ssm-quicksetup, ssm-sap, tax, xray]

actions:
  read:
    class: routine
    match:
      aws * (|Batch|Admin)(Get|List|Describe)*: Read {service} {operation}
      aws * (Search|Lookup|Query|Scan)*: Read {service} {operation}
      aws dynamodb TransactGetItems: Read items from DynamoDB
      aws logs (FilterLogEvents|StartQuery|StopQuery|StartLiveTail): Search logs
      aws (cloudformation|iam) (ValidateTemplate|EstimateTemplateCost|Simulate*Policy): Check {service} {operation}, and change nothing
      aws ecr BatchCheckLayerAvailability: Read {service} {operation}
      aws secretsmanager (DescribeSecret|ListSecrets|ListSecretVersionIds|GetRandomPassword): Read about secrets, but not their values
      aws iam (GetAccountPasswordPolicy|GetCredentialReport): Read {service} {operation}
      aws (waf|waf-regional) GetChangeToken: Read {service} {operation}
      aws s3 GET /({$}|{bucket}/...): Read from S3[, in the bucket {bucket}]
      aws s3 POST /{bucket}/{key...} only select,select-type,x-id: Query {key} in the bucket {bucket}
      aws (lambda|apigateway|eks|route53|cloudfront|elasticfilesystem|backup|kafka|scheduler|guardduty|securityhub|ses|bedrock) GET /: Read from {service}
      aws batch POST /v1/(describejobs|describejobqueues|describecomputeenvironments|listjobs): Read from {service}
      aws bedrock POST /model/{model}/(invoke|invoke-with-response-stream|converse|converse-stream|count-tokens): Call the model {model}

  read_secrets:
    class: high_impact
    reads: true
    impact: The answer may hold a secret that Yett cannot mask.
    match:
      aws secretsmanager (GetSecretValue|BatchGetSecretValue): Read the secret {SecretId} || Read secrets from Secrets Manager
      aws ssm GetParameter* if WithDecryption~(?i)^[^f]: Read and decrypt the parameter {Name|Path} || Read and decrypt parameters
      aws kms (Decrypt|GenerateDataKey|GenerateDataKeyPair|DeriveSharedSecret): Get plaintext from KMS by {operation}
      aws * (Get|BatchGet|Describe|List)*(Secret|Password|Credential|APIKey|StreamKey)*: Read a secret by {service} {operation}
      aws iam GetSAMLProvider: Read a SAML provider, with its keys
      aws acm ExportCertificate: Export a certificate's private key
      aws ec2 (DescribeVpnConnections|GetVpnConnectionDeviceSampleConfiguration|DescribeVerifiedAccessTrustProviders|DescribeLaunchTemplateVersions|GetLaunchTemplateData): Read keys or user data by {operation}
      aws ec2 DescribeInstanceAttribute if Attribute~(?i)userdata: Read the user data of {InstanceId}
      aws ecs DescribeTaskDefinition: Read the task definition {taskDefinition}, with its variables
      aws codebuild BatchGet(Projects|Builds|BuildBatches|Sandboxes): Read builds, with their CI variables
      aws codepipeline ListWebhooks: Read webhooks, with their secrets
      aws cognito-idp (DescribeUserPoolClient|DescribeIdentityProvider|GetIdentityProviderByIdentifier): Read a client's secret
      aws glue (GetConnection|GetConnections|GetJob|GetJobs|BatchGetJobs): Read connections or jobs, with their passwords
      aws (directconnect|dms|cloudhsm|invoicing) (DescribeVirtualInterfaces|DescribeEndpoints|DescribeClusters|GetProcurementPortalPreference): Read keys by {service} {operation}
      aws ivs (GetIngestConfiguration|GetChannel|BatchGetChannel|GetStreamSession): Read a stream's keys
      aws lightsail (GetBucketAccessKeys|DownloadDefaultKeyPair): Read keys by {service} {operation}
      aws lambda GET /2015-03-31/(functions|functions/{$}|functions/{name}|functions/{name}/configuration|functions/{name}/versions): Read the function {name}, with its variables || Read functions, with their variables
      aws apigateway GET /(apikeys|usageplans/{id}/keys)/...: Read API keys
      aws appsync GET /v1/apis/{id}/apikeys: Read API keys
      aws amplify GET /(apps|apps/{id}|apps/{id}/branches/...): Read apps, with their CI variables
      aws datazone GET /v2/domains/{id}/connections: Read connections, with their passwords
      aws mediapackage GET /(channels|origin_endpoints)/...: Read channels, with their passwords
      aws mobiletargeting GET /v1/apps/{id}/channels/(baidu|gcm): Read a channel's key
      aws (pca-connector-scep|route53globalresolver) GET /(challengePasswords|tokens)/: Read a secret from {service}
      aws wickr GET /networks/{id}/(oidc|tdf): Read a client's secret
      aws quicksight GET /accounts/{id}/asset-bundle-import-jobs/{job}: Read an import, with its passwords

  upload_objects:
    class: bounded
    scope: the bucket {bucket}
    similar: uploading objects to {scope} (replacing any of the same name)
    match:
      aws s3 (PUT|POST) /{bucket}/{key...} only uploads,uploadId,partNumber,x-id: Upload {key} to the bucket {bucket}

  write_telemetry:
    class: bounded
    scope: telemetry in {region}
    similar: writing logs and metrics in {region}
    match:
      aws logs (PutLogEvents|CreateLogStream): Write to the log[ {logGroupName}]
      aws monitoring PutMetricData: Write metrics[ in {Namespace}]

  query_data:
    class: high_impact
    impact: A statement may change or drop data.
    match:
      aws (athena|dynamodb|redshift-data) (StartQueryExecution|*ExecuteStatement|ExecuteTransaction): Run a statement in {service}
      aws dynamodb (PutItem|UpdateItem|BatchWriteItem|TransactWriteItems): Write to the table {TableName} || Write to DynamoDB

  run_code:
    class: high_impact
    impact: It runs with its own role's permissions.
    match:
      aws lambda POST /(2015-03-31|2014-11-13|2021-11-15)/functions/{name}/(invocations|invoke-async|response-streaming-invocations): Run the function {name}
      aws lambda PUT /2015-03-31/functions/{name}/(code|configuration): Change the function {name}
      aws (ssm|ecs) (SendCommand|StartSession|ExecuteCommand|RunTask): Run a command by {service} {operation}
      aws ec2 (RunInstances|StartInstances|StopInstances|RebootInstances): "{words operation}[ ({all InstanceId})] in {service}, {region}"
      aws cloudformation (CreateStack|UpdateStack|ExecuteChangeSet): Deploy the stack[ {StackName}] in {region}

  manage_access:
    class: high_impact
    impact: It changes who can read or change what.
    match:
      aws iam (Create|Put|Attach|Add|Update|Set)*: "{words operation}[ ({RoleName|UserName|GroupName})] in IAM"
      aws * (Put*Policy|AddPermission|Authorize*|CreateGrant): "{words operation} in {service}, {region}"
      aws s3 (PUT|POST) /{bucket}/... if acl,policy,publicAccessBlock,ownershipControls,header:x-amz-acl,header:x-amz-grant-*: Change who has access in the bucket {bucket}

  delete:
    class: high_impact
    impact: It may not be possible to undo this.
    match:
      aws * (|Batch|Admin)(Delete|Terminate|Purge)*: "{words operation}[ ({TableName|StackName|SecretId|DBInstanceIdentifier|RoleName|UserName|Name})][ ({all InstanceId})] in {service}, {region}"
      aws s3 DELETE /{bucket}: Delete the bucket {bucket}, or one of its settings
      aws s3 DELETE /{bucket}/{key...}: Delete {key} from the bucket {bucket}
      aws s3 POST /{bucket}/... if delete: Delete many objects from the bucket {bucket}
      aws (*|lambda|apigateway|eks|route53|cloudfront|elasticfilesystem|backup|kafka|scheduler|ses|bedrock) DELETE /{what...}: Delete {what} in {service}

  change:
    class: high_impact
    match:
      aws s3 (PUT|POST) /{bucket}: Create or change the bucket {bucket}
      aws iot GET /confirmdestination/: Confirm a destination for IoT rules
      aws s3 (PUT|POST) /v20180820/: Change S3's access points, jobs or account settings
      aws * (Create|Update|Put|Modify|Set|Start|Stop|Reboot|Restore|Cancel|Send|Publish|Purchase|Tag|Untag)*: "{words operation} in {service}, {region}"
      aws * (Add|Remove|Attach|Detach|Associate|Disassociate|Register|Deregister|Enable|Disable|Import|Copy|Revoke)*: "{words operation} in {service}, {region}"

  mint_credentials:
    class: prohibited
    impact: It makes a key or token that works without Yett.
    match:
      aws * (Assume*|Get*Token|Get*Credentials|GetCredentialsFor*|Get*CredentialsWithIAM|GetOpenIdToken*|GetTokensFrom*|GetSessionEndpoint): Get credentials by {service} {operation}[, for {RoleArn}]
      aws * (Create*AccessKey|CreateAPIKey|Create*Token|CreateKeyPair|*Presigned*Url|Create*StreamingURL|RequestUploadCredentials): Make a key by {service} {operation}[, for {UserName}]
      aws iam (CreateLoginProfile|UpdateLoginProfile|ChangePassword|CreateServiceSpecificCredential|ResetServiceSpecificCredential|UploadSSHPublicKey|UploadSigningCertificate): Make a password or key[ for {UserName}]
      aws cognito-idp (*InitiateAuth|*RespondToAuthChallenge|AddUserPoolClientSecret): Get a user's tokens, or a client's secret
      aws codepipeline (GetJobDetails|GetThirdPartyJobDetails|PollForJobs): Get a job's credentials
      aws (gamelift|lightsail) (GetComputeAccess|GetInstanceAccess|GetInstanceAccessDetails|CreateBuild|CreateContainerServiceRegistryLogin): Get credentials by {service} {operation}
      aws (ec2-instance-connect|iotsecuredtunneling) (Send*SSHPublicKey|OpenTunnel|RotateTunnelAccessToken): Open a way in by {service} {operation}
      aws (s3|s3express) GET /{bucket}/... if session: Get a session's keys for the bucket {bucket}
      aws s3 GET /v20180820/accessgrantsinstance/dataaccess: Get keys by an access grant
      aws awsssoportal GET /federation/credentials: Get a role's keys
      aws (sso-oauth|signin) POST /(token|v1/token): Get a token
      aws codeartifact POST /v1/authorization-token: Get a CodeArtifact token
      aws codecatalyst PUT /v1/accessTokens: Make an access token
      aws connect GET /user/federate/{id}: Get a federation token
      aws datazone GET /v2/domains/{domain}/(environments/{id}/credentials|connections/{id}): Get an environment's keys
      aws deadline GET /2023-10-12/farms/{farm}/(fleets|queues|fleets/{fleet}/workers)/{id}/(read-roles|user-roles|fleet-roles|queue-roles): Get a role's keys
      aws eks-auth POST /clusters/{name}/assume-role-for-pod-identity: Get a role's keys
      aws emr-containers POST /virtualclusters/{cluster}/endpoints/{id}/credentials: Get an endpoint's token
      aws emr-serverless GET /applications/{app}/sessions/{id}/endpoint: Get an endpoint's token
      aws finspace GET /kx/environments/{id}/connectionString: Get a signed connection string
      aws finspace-api (GET|POST) /(credentials/programmatic|datasets/{set}/dataviewsv2/{id}/external-access-details): Get temporary keys
      aws bedrock-agentcore POST /identities/(api-key|oauth2/token|payment/token|GetWorkloadAccessToken|GetWorkloadAccessTokenForJWT|GetWorkloadAccessTokenForUserId): Get a workload's token
      aws (apigateway|appsync|grafana) POST /(apikeys|v1/apis/{id}/apikeys|workspaces/{id}/apikeys|workspaces/{id}/serviceaccounts/{account}/tokens): Make an API key in {service}
      aws airflow POST /(clitoken|webtoken)/{name}: Get a token for {name}
      aws iot POST /(keys-and-certificate|provisioning-templates/{name}/provisioning-claim): Make a device's key
      aws lambda POST /2025-09-09/microvms/{id}/(auth-token|shell-auth-token): Get a token for {id}
