package postgres_test

import (
	"testing"

	"example.com/yett/internal/server/gatewaytest"
)

// TestPostgres shares one gateway, since its parser takes a while to start.
func TestPostgres(t *testing.T) {
	node := gatewaytest.Start(t)
	for _, test := range []struct {
		name string
		run  func(*testing.T, *gatewaytest.Node)
	}{
		{"a read gives rows and masks secrets", readsGiveRows},
		{"whatever may write asks", whateverMayWriteAsks},
		{"the server holds a read to reading", serverHoldsReads},
		{"a card shows the write", cardShowsTheWrite},
		{"a card's title says what is done", titleSaysWhatIsDone},
		{"a plain INSERT offers its table", insertOffersItsTable},
		{"a script is one card and one transaction", scriptIsOneTransaction},
		{"a service names statements", serviceNamesStatements},
		{"a per-call credential asks about reads", perCallAsksAboutReads},
		{"TLS is verified", tlsIsVerified},
		{"a refusal fails the transaction", refusalFailsTheTransaction},
		{"a card holds no lock for long", cardHoldsNoLockForLong},
		{"a lost COMMIT is unknown", lostCommitIsUnknown},
		{"cancelling stops a statement or its card", cancelling},
		{"large rows and parameters pass", largeMessagesPass},
		{"PgBouncer may stand between", behindPgBouncer},
		{"a revoked session loses its connections", revokeClosesConnections},
	} {
		t.Run(test.name, func(t *testing.T) { test.run(t, node) })
	}
}
