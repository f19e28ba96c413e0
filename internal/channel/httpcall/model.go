package httpcall

import (
	"net/http"
	"regexp"
	"strings"

	"example.com/yett/internal/action"
)

// modelCall matches the paths at which models are asked: Anthropic's, OpenAI's and
// Google's, which gateways and local servers copy, then Bedrock's and Ollama's.
var modelCall = regexp.MustCompile(`(/v1/messages(/count_tokens|/batches)?|/(chat/|fim/|v1/)completions|/(v1|openai|codex)/(responses(/\w+)?|embeddings)|` +
	`:(generateContent|streamGenerateContent|countTokens|embedContent|batchEmbedContents|rawPredict|streamRawPredict)|` +
	`/model/.+/(invoke|invoke-with-response-stream|converse|converse-stream|count-tokens)|/api/(chat|generate))$`)

// MayCarryMask reports whether a can have a mask in it and do no harm: it is a
// read, or a call to a model, whose transcript has all that the agent has read.
func MayCarryMask(a action.Action) bool {
	target, _, _ := strings.Cut(a.Target, "?")
	return a.Operation == http.MethodGet || a.Operation == http.MethodHead || a.Operation == http.MethodPost && modelCall.MatchString(target)
}
