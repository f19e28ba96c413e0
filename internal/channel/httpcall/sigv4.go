package httpcall

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	"github.com/aws/smithy-go/encoding/httpbinding"

	"example.com/yett/internal/platform/lazyregexp"
	"example.com/yett/internal/rules/credential"
	"example.com/yett/internal/secret/mask"
)

// MaxSignedBody is the largest streamed body that is read into memory to be
// signed. S3 has no such limit.
const MaxSignedBody = 16 << 20

const (
	payloadHeader   = "X-Amz-Content-Sha256"
	unsignedPayload = "UNSIGNED-PAYLOAD"
	// scopeHeader holds REGION/SERVICE, as the tool signed. It is part of the action,
	// so that the card and the record show it, and is not sent on.
	scopeHeader = "Yett-Aws-Scope"
)

var (
	awsRegion = regexp.MustCompile(`^[a-z]{2,4}(-[a-z]+)+-[0-9]+$`)
	scopeForm = lazyregexp.New(`^([\w.-]{0,64})/([\w.-]{1,64})$`)
	hexSHA256 = lazyregexp.New(`^[0-9a-f]{64}$`)

	// signingNames lists the services whose host is not named as they sign.
	signingNames = map[string]string{
		"bedrock-agent": "bedrock", "bedrock-agent-runtime": "bedrock", "bedrock-runtime": "bedrock",
		"appsync-api": "appsync", "aps-workspaces": "aps", "email": "ses", "lambda-url": "lambda", "queue": "sqs",
		"s3-accelerate": "s3", "s3-accesspoint": "s3", "s3-control": "s3",
	}
)

// awsScope reads the service and region from a host. One that is not Amazon's is
// taken to be an S3-compatible store.
func awsScope(host string) (service, region string) {
	service, region = "s3", "us-east-1"
	for _, domain := range []string{".amazonaws.com", ".amazonaws.com.cn", ".api.aws", ".on.aws"} {
		name, ok := strings.CutSuffix(host, domain)
		if !ok {
			continue
		}
		labels := slices.DeleteFunc(strings.Split("."+name, "."), func(l string) bool { return l == "dualstack" || l == "vpce" })
		last, previous := labels[len(labels)-1], labels[max(len(labels)-2, 0)]
		switch dashed := strings.TrimPrefix(last, "s3-"); {
		case awsRegion.MatchString(last): // sqs.eu-west-1
			service, region = previous, last
		case awsRegion.MatchString(dashed): // s3-eu-west-1
			region = dashed
		case last != "s3" && awsRegion.MatchString(previous): // search-logs.eu-west-1.es
			service, region = last, previous
		default: // iam
			service = last
		}
	}
	service = strings.TrimSuffix(service, "-fips")
	return cmp.Or(signingNames[service], service), region
}

func keepScope(header http.Header, signature credential.AWSSignature) {
	if signature.Service != "" {
		header.Set(scopeHeader, signature.Region+"/"+signature.Service)
	}
}

// signingScope gives the service and region to sign for: those that the credential
// states, or else those for which the tool signed, or else the host's.
func signingScope(c credential.Credential, u *url.URL, header http.Header) (service, region string) {
	service, region = awsScope(u.Hostname())
	if m := scopeForm().FindStringSubmatch(header.Get(scopeHeader)); m != nil {
		service, region = m[2], cmp.Or(m[1], region)
	}
	return cmp.Or(c.AWSService, service), cmp.Or(c.AWSRegion, region)
}

func (x *exchange) signV4(ctx context.Context) error {
	service, region := signingScope(x.Credential, x.request.URL, x.request.Header)
	x.request.Header.Del(scopeHeader)
	s3 := service == "s3" || service == "s3express" || service == "s3-outposts" || service == "s3-object-lambda"
	payload, err := x.payloadHash(ctx, s3)
	if err != nil {
		return err
	}
	x.request.Header.Set(payloadHeader, payload)

	// The signer respells the URL, so it gets a copy. Proxies in front of S3
	// clones rewrite Accept-Encoding, so that stays unsigned.
	signed := x.request.Clone(ctx)
	signed.Header.Del("Accept-Encoding")
	if s3 {
		signed.URL.RawPath = httpbinding.EscapePath(signed.URL.Path, false) // as S3 spells it
	}
	id, key, token := x.Secret.SigV4()
	keys := aws.Credentials{AccessKeyID: id, SecretAccessKey: key, SessionToken: token}
	signer := v4.NewSigner(func(o *v4.SignerOptions) { o.DisableURIPathEscaping = s3 })
	if err := signer.SignHTTP(ctx, keys, signed, payload, service, region, time.Now()); err != nil {
		return fmt.Errorf("signing the request: %w", err)
	}
	for _, name := range sigV4Headers {
		if value := signed.Header.Get(name); value != "" {
			x.request.Header.Set(name, value)
		}
	}
	// With an echo of the signature, an agent could send the request again itself.
	_, signature, _ := strings.Cut(signed.Header.Get("Authorization"), "Signature=")
	x.masker = x.masker.With(mask.NewIndex(mask.Keys(signature)))
	return nil
}

// payloadHash returns what the signature says of the body.
func (x *exchange) payloadHash(ctx context.Context, s3 bool) (string, error) {
	claimed := x.request.Header.Get(payloadHeader)
	switch {
	case x.body.source == nil:
	case strings.HasPrefix(claimed, "STREAMING-"):
		return x.unsignChunks(claimed)
	case x.Action.Body.SHA256 != "":
		return x.Action.Body.SHA256, nil
	case hexSHA256().MatchString(claimed): // the target checks it against the body
		return claimed, nil
	case s3:
		return unsignedPayload, nil
	}
	if err := x.body.buffer(ctx, MaxSignedBody); errors.Is(err, errBodyTooLong) {
		return "", fmt.Errorf("a streamed body over %d MiB cannot be signed: send its SHA-256 in %s", MaxSignedBody>>20, payloadHeader)
	} else if err != nil {
		return "", err
	}
	sum := sha256.Sum256(x.body.content)
	return hex.EncodeToString(sum[:]), nil
}
