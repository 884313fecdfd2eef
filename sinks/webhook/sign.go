package webhook

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"net/http"
	"strconv"
	"strings"
	"time"
)

// signingKeys are more than one while a secret is being replaced.
type signingKeys [][]byte

func parseSecrets(secrets string) (keys signingKeys, _ error) {
	for secret := range strings.FieldsSeq(secrets) {
		key, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(strings.TrimPrefix(secret, "whsec_"), "="))
		if err != nil || len(key) == 0 {
			return nil, errors.New("the webhook secret must be whsec_ and then base64; " +
				"make one with: echo whsec_$(openssl rand -base64 32)")
		}
		keys = append(keys, key)
	}
	return keys, nil
}

// sign sets the Standard Webhooks headers. That project's library would copy the
// body twice: see BenchmarkSign.
func (keys signingKeys) sign(header http.Header, id string, body []byte) {
	timestamp := strconv.FormatInt(time.Now().Unix(), 10)
	header.Set("Webhook-Id", id)
	header.Set("Webhook-Timestamp", timestamp)
	var signatures []string
	for _, key := range keys {
		mac := hmac.New(sha256.New, key)
		mac.Write([]byte(id + "." + timestamp + "."))
		mac.Write(body)
		signatures = append(signatures, "v1,"+base64.StdEncoding.EncodeToString(mac.Sum(nil)))
	}
	if len(signatures) > 0 {
		header.Set("Webhook-Signature", strings.Join(signatures, " "))
	}
}
