package webhook

import (
	"net/http"
	"testing"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
	"github.com/stretchr/testify/require"
)

func BenchmarkSign(b *testing.B) {
	key, body := []byte("a key"), make([]byte, 500_000)
	b.Run("ours", func(b *testing.B) {
		for b.Loop() {
			signingKeys{key}.sign(http.Header{}, "id", body)
		}
	})
	b.Run("library", func(b *testing.B) {
		signer, err := standardwebhooks.NewWebhookRaw(key)
		require.NoError(b, err)
		for b.Loop() {
			_, _ = signer.Sign("id", time.Now(), body)
		}
	})
}
