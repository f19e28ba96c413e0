package action

import (
	"crypto/rand"
	"fmt"
	"strings"
	"time"
)

// Status is where a request stands.
type Status string

// The statuses. docs/reference/agents.md says what an agent does about each.
const (
	Completed       Status = "completed"
	Running         Status = "running"
	AwaitingHuman   Status = "awaiting_human_approval"
	PathUnavailable Status = "approval_path_unavailable"
	AwaitingUnlock  Status = "awaiting_vault_unlock"
	Denied          Status = "denied"
	Expired         Status = "expired"
	Cancelled       Status = "cancelled"
	Failed          Status = "failed"
	OutcomeUnknown  Status = "outcome_unknown"
)

// Reason narrows a Status.
type Reason string

// Why a request was denied.
const (
	Rejected             Reason = "rejected"
	IsProhibited         Reason = "prohibited"
	NoCredential         Reason = "no_credential"
	SessionRevoked       Reason = "session_revoked"
	RateLimited          Reason = "rate_limited"
	InvalidRequest       Reason = "invalid_request"
	AuditUnavailable     Reason = "audit_unavailable"
	GatewayUnavailable   Reason = "gateway_unavailable"
	VaultAuthUnavailable Reason = "vault_authentication_unavailable"
	NoOwner              Reason = "no_owner"
)

// What cancelled a request, or cut it short.
const (
	ByAgent    Reason = "agent"
	ByApprover Reason = "approver"
	BySystem   Reason = "system"
	ByLock     Reason = "lock"
	ByShutdown Reason = "shutdown"
	ByHandover Reason = "handover"
)

// BiometricRetry marks an open card whose last scan was rejected.
const BiometricRetry Reason = "biometric_retry"

// Next is what the agent should do about a Result.
type Next string

// The next steps.
const (
	Wait     Next = "wait"
	Resubmit Next = "resubmit"
	Stop     Next = "stop"
)

// A Result is the answer to a request, the same on every front door.
type Result struct {
	Status        Status    `json:"status"`
	RequestID     string    `json:"request_id"`
	ActionStarted bool      `json:"action_started"`
	Reason        Reason    `json:"reason,omitempty"`
	Next          Next      `json:"next,omitempty"`
	Recovery      string    `json:"recovery,omitempty"`
	ExpiresAt     time.Time `json:"expires_at,omitzero"`
	RetryAfterMS  int64     `json:"retry_after_ms,omitempty"`
	ApprovalURL   string    `json:"approval_url,omitempty"`
	// Joined says that the call made no request of its own, and that this is the
	// result of an earlier one for the same action.
	Joined   bool      `json:"joined,omitempty"`
	Response *Response `json:"response,omitempty"`
}

// Final reports whether the request is over.
func (r Result) Final() bool { return r.Next != Wait }

// Summary puts a result that is not Completed into one line.
func (r Result) Summary() string {
	return strings.TrimSuffix(string(r.Status)+", "+string(r.Reason), ", ") + ": " + r.Recovery
}

// A Response is what the target answered, with secrets masked.
type Response struct {
	StatusCode int `json:"status_code,omitempty"`
	// Headers joins the values of a repeated header with commas.
	Headers map[string]string `json:"headers,omitempty"`
	Body    *string           `json:"body,omitempty"`
	// Trailers are the fields that followed the body, such as gRPC's status.
	Trailers map[string]string `json:"trailers,omitempty"`

	ExitCode *int    `json:"exit_code,omitempty"`
	Stdout   *string `json:"stdout,omitempty"`
	Stderr   *string `json:"stderr,omitempty"`

	*Table

	// Masked counts the secrets that were replaced by masks, or withheld.
	Masked int `json:"masked,omitempty"`

	// Encoding is "base64" when the output is not text.
	Encoding string `json:"encoding,omitempty"`
	// TotalBytes and NextOffset are set when the output comes in pages.
	TotalBytes int64 `json:"total_bytes,omitempty"`
	NextOffset int64 `json:"next_offset,omitempty"`
	// Truncated names the limit that cut the output short, if one did.
	Truncated string `json:"truncated,omitempty"`
}

// NewRequestID mints a request id. Ids sort by the second in which they were
// made, which keeps inserts at one end of the store's index.
func NewRequestID() string {
	return fmt.Sprintf("req_%08x%s", time.Now().Unix(), strings.ToLower(rand.Text()[:12]))
}

// ValidRequestID reports whether id has the form that NewRequestID gives.
func ValidRequestID(id string) bool {
	rest, ok := strings.CutPrefix(id, "req_")
	return ok && len(rest) == 20 && strings.Trim(rest, "0123456789abcdefghijklmnopqrstuvwxyz") == ""
}
