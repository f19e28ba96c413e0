package profile

import (
	"cmp"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"example.com/yett/internal/rules/httpnorm"
)

// awsAPI says how each AWS service is told which operation to run. One that is in
// neither list goes by method and path alone.
type awsAPI struct {
	// RPC services take the name in X-Amz-Target, in the field Action, or in a path of a fixed form.
	RPC []string `yaml:"rpc"`
	// NamedPaths are services in which a POST to /list-things is ListThings.
	NamedPaths []string `yaml:"named_paths"`
}

var (
	rpcPath   = regexp.MustCompile(`^/service/[\w.]+/operation/(\w+)$`)
	namedPath = regexp.MustCompile(`^/[A-Za-z]+[A-Z-][A-Za-z0-9-]*$`)
)

func (c *classing) aws() {
	service, api := strings.ToLower(c.AWSService), c.Profile.AWS
	u, method := c.URL, c.Call.Action.Operation
	if service == "s3express" || service == "s3-outposts" || service == "s3-object-lambda" {
		service = "s3"
	}
	if service == "s3" {
		u, c.fields.opaque = pathStyle(u), true
	}
	path := u.EscapedPath()
	var operations []string
	// byName is set if the request has no other meaning than its operations.
	var byName bool
	if slices.Contains(api.RPC, service) {
		operations = c.rpcOperations()
		byName = (method == http.MethodPost || method == http.MethodGet) && (len(path) <= 1 || rpcPath.MatchString(path))
	}
	if method == http.MethodPost && slices.Contains(api.NamedPaths, service) && namedPath.MatchString(path) {
		if name := strings.ReplaceAll(path[1:], "-", ""); len(c.operationRules(service, name)) > 0 {
			operations, byName = append(operations, name), true
		}
	}
	for _, name := range operations {
		if name == "" {
			c.add(unreadableCall, "", Scope{})
		} else {
			c.operation(service, name)
		}
	}
	if slices.ContainsFunc(operations, func(name string) bool { return name != operations[0] }) {
		// The sentence of one would hide the other, which may be the one that runs.
		c.Sentence = "Send " + quote(service) + " a call that names several operations"
	}
	if !byName || len(operations) == 0 {
		c.route(u, cmp.Or(c.rules.awsRoutes[service], c.rules.awsRoutes["*"]))
	}
}

// rpcOperations returns every name that a request gives its operation, in any of AWS's
// protocols. An empty name stands for one that cannot be read.
func (c *classing) rpcOperations() (names []string) {
	a := c.Call.Action
	for _, targets := range httpnorm.Header(a.Header, "X-Amz-Target") {
		for target := range strings.SplitSeq(targets, ",") {
			names = append(names, target[strings.LastIndexByte(target, '.')+1:])
		}
	}
	if m := rpcPath.FindStringSubmatch(c.URL.EscapedPath()); m != nil {
		names = append(names, m[1])
	}
	for _, form := range []string{c.URL.RawQuery, string(c.Body)} {
		for f := range formFields(form) {
			if (strings.EqualFold(f.name, "Action") || strings.EqualFold(f.name, "Operation")) && len(names) <= maxOperations {
				names = append(names, f.value)
			}
		}
	}
	c.NeedsBody = len(c.URL.Path) <= 1 && c.fields.hasBody()
	if len(names) > maxOperations || c.NeedsBody && (!c.whole() || httpnorm.IsEncoded(a.Header)) {
		names = append(names, "")
	}
	return names
}

const maxOperations = 8

func (c *classing) operationRules(service, name string) []*rule {
	rules, spelt := c.rules.awsNames[service].matching(name)
	if spelt {
		return rules
	}
	general, _ := c.rules.awsNames["*"].matching(name)
	return append(rules, general...)
}

func (c *classing) operation(service, name string) {
	v := c.values(nil, nil)
	v.given = map[string]string{"operation": name}
	rules := c.operationRules(service, name)
	if !isWord(name) || !c.applyNamed(rules, v) {
		c.add(unnamedDanger, v.sentence(unnamedOperation), Scope{})
	}
	c.tighten(rules, v)
}

var unnamedOperation = parseTemplate("{words operation} in {service}, {region}")

var bucketHost = regexp.MustCompile(`^(.+)\.s3(?:express)?(?:[.-][a-z0-9-]+)*\.amazonaws\.com(?:\.cn)?$`)

// pathStyle moves an S3 bucket's name from the host to the start of the path.
func pathStyle(u *url.URL) *url.URL {
	host := u.Hostname()
	m := bucketHost.FindStringSubmatch(strings.TrimSuffix(host, "."))
	if m == nil || strings.Contains(host[len(m[1]):], ".s3-control") || strings.HasSuffix(host, ".vpce.amazonaws.com") {
		return u
	}
	moved := *u
	moved.Path, moved.RawPath = "/"+m[1], ""
	if len(u.Path) > 1 {
		moved.Path, moved.RawPath = moved.Path+u.Path, moved.Path+u.EscapedPath()
	}
	return &moved
}
