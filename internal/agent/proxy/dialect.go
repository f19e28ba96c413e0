package proxy

import (
	"encoding/json"
	"fmt"
	"html"
	"net/http"
	"strings"

	"example.com/yett/internal/action"
	"example.com/yett/internal/rules/credential"
)

// inDialect writes a result as the tool that sent r expects an error. Most tools print only
// the message of their own provider's errors, and the agent would otherwise not learn why.
func inDialect(r *http.Request, result action.Result) (header http.Header, body []byte) {
	message, agent := "yett: "+result.Summary(), r.UserAgent()
	answer := struct {
		action.Result
		Message string `json:"message"`
		Error   any    `json:"error,omitempty"`
	}{Result: result, Message: message}
	header = http.Header{"Content-Type": {"application/json"}, statusHeader: {string(result.Status)}}

	switch service := credential.ReadAWSSignature(r.Header, "").Service; {
	case fromKubernetesTool(r):
		header.Set("Content-Type", "text/plain; charset=utf-8")
		return header, []byte(message)
	case awsEnvelope(r, service) != "":
		header.Set("Content-Type", "text/xml")
		return header, fmt.Appendf(nil, awsEnvelope(r, service), "<Error><Code>Yett</Code><Message>"+html.EscapeString(message)+"</Message></Error>")
	case service != "":
		header.Set("X-Amzn-Errortype", "Yett")
	case strings.HasPrefix(agent, "npm/"):
		answer.Error = message
	case strings.HasPrefix(agent, "Stripe/"):
		answer.Error = map[string]string{"type": "invalid_request_error", "message": message}
	}
	body, _ = json.Marshal(answer) // It is plain data.
	return header, body
}

func fromKubernetesTool(r *http.Request) bool {
	return strings.Contains(r.UserAgent(), " kubernetes/") || strings.HasPrefix(r.UserAgent(), "Helm/")
}

// awsEnvelope is the format around an error of an AWS service that speaks XML, or "".
func awsEnvelope(r *http.Request, service string) string {
	switch {
	case service == "s3":
		return "%s"
	case service == "ec2":
		return "<Response><Errors>%s</Errors></Response>"
	case service == "route53" || service == "cloudfront" || service != "" && strings.Contains(r.Header.Get("Content-Type"), "x-www-form-urlencoded"):
		return "<ErrorResponse>%s</ErrorResponse>"
	}
	return ""
}
