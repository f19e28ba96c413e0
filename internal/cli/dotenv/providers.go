package dotenv

import (
	"slices"
	"strings"

	"example.com/yett/internal/rules/credential"
)

// A provider says where a well-known variable's secret goes, and how.
type provider struct {
	name string
	vars []string // in order of precedence
	urls []string
	kind credential.Kind // Bearer, or Header if there is a field
	// field is the header that carries the secret, after scheme.
	field, scheme string
	prefix        string // with which real secrets start
	model         bool
	// shared is set if the same variables serve other servers, which no companion names.
	shared bool

	// stems begin the names of companions: variables, such as STEM_BASE_URL,
	// that point a tool at another server.
	stems []string
	// companions are those whose names follow no stem.
	companions []string
	// elsewhere gives the prefix to bind when a companion names another server.
	// If it is nil or gives "", it is unclear whose the secret is and none is proposed.
	elsewhere func(server string) string
}

const (
	awsKeyID   = "AWS_ACCESS_KEY_ID"
	awsKey     = "AWS_SECRET_ACCESS_KEY"
	awsSession = "AWS_SESSION_TOKEN"
)

func there(server string) string { return server }

// under binds a path below where the server is mounted, whether or not the
// companion already includes it.
func under(path string) func(string) string {
	return func(server string) string {
		root := origin(server)
		mount, _, _ := strings.Cut(server[len(root):]+"/", path+"/")
		return root + strings.TrimSuffix(mount, "/") + path
	}
}

func origin(server string) string { return strings.Join(strings.SplitN(server, "/", 4)[:3], "/") }

var list = strings.Fields

func model(name, vars, url, prefix string) provider {
	stem := strings.TrimSuffix(list(vars)[0], "_API_KEY")
	return provider{name: name, vars: list(vars), urls: list(url), prefix: prefix, model: true, stems: list(stem), elsewhere: there}
}

var providers = []provider{
	{name: "github", vars: list("GH_TOKEN GITHUB_TOKEN GITHUB_PAT GITHUB_PERSONAL_ACCESS_TOKEN"), kind: credential.GitHub, prefix: "ghp_",
		urls: list("https://api.github.com https://github.com https://uploads.github.com"), stems: list("GH GITHUB")},
	{name: "github-enterprise", vars: list("GH_ENTERPRISE_TOKEN GITHUB_ENTERPRISE_TOKEN"), kind: credential.GitHub, prefix: "ghp_",
		stems: list("GH GITHUB"), elsewhere: enterpriseServer},
	{name: "gitlab", vars: list("GITLAB_TOKEN GITLAB_ACCESS_TOKEN GITLAB_PRIVATE_TOKEN GITLAB_PERSONAL_ACCESS_TOKEN GL_TOKEN"), field: "Private-Token", prefix: "glpat-",
		urls: list("https://gitlab.com/api"), stems: list("GITLAB GL CI_SERVER"), companions: list("CI_API_V4_URL"), elsewhere: under("/api")},
	{name: "aws", vars: []string{awsKey, awsKeyID, awsSession}, kind: credential.SigV4, urls: list("https://*.amazonaws.com"),
		companions: list("AWS_ENDPOINT_URL AWS_ENDPOINT_URL_S3 AWS_ENDPOINT AWS_S3_ENDPOINT AWS_S3_ENDPOINT_URL S3_ENDPOINT S3_ENDPOINT_URL"), elsewhere: there},

	model("openai", "OPENAI_API_KEY", "https://api.openai.com", "sk-"),
	model("mistral", "MISTRAL_API_KEY", "https://api.mistral.ai", ""),
	model("groq", "GROQ_API_KEY", "https://api.groq.com", "gsk_"),
	model("openrouter", "OPENROUTER_API_KEY", "https://openrouter.ai/api", "sk-or-"),
	model("deepseek", "DEEPSEEK_API_KEY", "https://api.deepseek.com", "sk-"),
	model("xai", "XAI_API_KEY", "https://api.x.ai", "xai-"),
	{name: "anthropic", vars: list("ANTHROPIC_API_KEY"), field: "X-Api-Key", prefix: "sk-ant-", model: true,
		urls: list("https://api.anthropic.com"), stems: list("ANTHROPIC"), elsewhere: there},
	{name: "gemini", vars: list("GEMINI_API_KEY GOOGLE_GENERATIVE_AI_API_KEY"), field: "X-Goog-Api-Key", prefix: "AIza", model: true,
		urls: list("https://generativelanguage.googleapis.com"), stems: list("GEMINI GOOGLE_GEMINI"), elsewhere: there},
	{name: "azure-openai", vars: list("AZURE_OPENAI_API_KEY"), field: "Api-Key", model: true, stems: list("AZURE_OPENAI"), elsewhere: origin},

	{name: "stripe", vars: list("STRIPE_SECRET_KEY STRIPE_API_KEY"), prefix: "sk_", urls: list("https://api.stripe.com https://files.stripe.com"), stems: list("STRIPE")},
	{name: "slack", vars: list("SLACK_BOT_TOKEN SLACK_TOKEN SLACK_API_TOKEN"), prefix: "xoxb-", urls: list("https://slack.com/api"), stems: list("SLACK")},
	{name: "npm", vars: list("NPM_TOKEN NODE_AUTH_TOKEN"), prefix: "npm_", shared: true, urls: list("https://registry.npmjs.org"), stems: list("NPM NPM_CONFIG")},
	{name: "cloudflare", vars: list("CLOUDFLARE_API_TOKEN CF_API_TOKEN"), urls: list("https://api.cloudflare.com/client/v4"), stems: list("CLOUDFLARE")},
	{name: "sentry", vars: list("SENTRY_AUTH_TOKEN"), urls: list("https://sentry.io/api https://us.sentry.io/api https://de.sentry.io/api"),
		stems: list("SENTRY"), elsewhere: under("/api")},
	{name: "datadog", vars: list("DD_API_KEY DATADOG_API_KEY"), field: "Dd-Api-Key", urls: list("https://api.datadoghq.com"),
		companions: list("DD_SITE DATADOG_SITE DATADOG_HOST DD_URL DD_DD_URL"), elsewhere: datadogAPI},
	{name: "pagerduty", vars: list("PAGERDUTY_TOKEN PAGERDUTY_API_KEY PAGERDUTY_API_TOKEN"), field: "Authorization", scheme: "Token token=",
		urls: list("https://api.pagerduty.com https://api.eu.pagerduty.com"), stems: list("PAGERDUTY")},
	{name: "vercel", vars: list("VERCEL_TOKEN"), urls: list("https://api.vercel.com")},
	{name: "netlify", vars: list("NETLIFY_AUTH_TOKEN"), urls: list("https://api.netlify.com")},
	{name: "digitalocean", vars: list("DIGITALOCEAN_TOKEN DIGITALOCEAN_ACCESS_TOKEN"), prefix: "dop_v1_", urls: list("https://api.digitalocean.com"), stems: list("DIGITALOCEAN")},
	{name: "heroku", vars: list("HEROKU_API_KEY"), urls: list("https://api.heroku.com"), stems: list("HEROKU")},
	{name: "huggingface", vars: list("HF_TOKEN HUGGING_FACE_HUB_TOKEN"), prefix: "hf_", urls: list("https://huggingface.co"), stems: list("HF")},
	{name: "sendgrid", vars: list("SENDGRID_API_KEY"), prefix: "SG.", urls: list("https://api.sendgrid.com"), stems: list("SENDGRID")},
	{name: "resend", vars: list("RESEND_API_KEY"), prefix: "re_", urls: list("https://api.resend.com"), stems: list("RESEND")},
	{name: "notion", vars: list("NOTION_TOKEN NOTION_API_KEY"), prefix: "ntn_", urls: list("https://api.notion.com"), stems: list("NOTION")},
	{name: "linear", vars: list("LINEAR_API_KEY"), field: "Authorization", prefix: "lin_api_", urls: list("https://api.linear.app"), stems: list("LINEAR")},
}

func enterpriseServer(server string) string {
	if root := origin(server); root != "https://github.com" && root != "https://api.github.com" {
		return root
	}
	return ""
}

// datadogAPI turns a site, such as datadoghq.eu, into its API's address.
func datadogAPI(server string) string {
	scheme, host, _ := strings.Cut(origin(server), "://")
	host = strings.TrimPrefix(strings.TrimPrefix(host, "app."), "api.")
	if !strings.HasSuffix("."+host, ".datadoghq.com") && host != "datadoghq.eu" && host != "ddog-gov.com" {
		return ""
	}
	return scheme + "://api." + host
}

// issued reports whether secret may be from p's own servers. A variable often holds
// another's key: OpenRouter's in OPENAI_API_KEY, or GitHub's in NODE_AUTH_TOKEN.
func (p *provider) issued(secret string) bool {
	longest := ""
	for _, other := range providers {
		if strings.HasPrefix(secret, other.prefix) && len(other.prefix) > len(longest) {
			longest = other.prefix
		}
	}
	return longest == p.prefix || longest == "" && !p.shared
}

func providerOf(varName string) *provider {
	for i := range providers {
		if slices.Contains(providers[i].vars, strings.ToUpper(varName)) {
			return &providers[i]
		}
	}
	return nil
}

// SecretVars lists the well-known variables that hold a secret, other than the
// keys of model providers.
func SecretVars() (names []string) {
	for _, p := range providers {
		if !p.model {
			names = append(names, p.vars...)
		}
	}
	return slices.DeleteFunc(names, func(name string) bool { return name == awsKeyID })
}
