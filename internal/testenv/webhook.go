package testenv

import (
	"net/http"
	"strings"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
)

// VerifyWebhook checks a delivery as a receiver would, with the scheme's own library.
func VerifyWebhook(header http.Header, body []byte, key string) error {
	receiver, err := standardwebhooks.NewWebhookRaw([]byte(key))
	if strings.HasPrefix(key, "whsec_") {
		receiver, err = standardwebhooks.NewWebhook(key)
	}
	if err != nil {
		return err
	}
	return receiver.Verify(body, header)
}
