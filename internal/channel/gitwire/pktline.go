package gitwire

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"example.com/yett/internal/action"
)

const (
	flush = "0000"
	// maxPacket is git's limit on a pkt-line, with its four digits of length.
	maxPacket = 65520
	// smallPacket is the limit under the older capability "side-band".
	smallPacket = 1000
)

// readPacket returns one pkt-line whole, length included.
func readPacket(r io.Reader) (string, error) {
	packet := make([]byte, len(flush))
	if _, err := io.ReadFull(r, packet); err != nil {
		return "", err
	}
	if string(packet) == flush {
		return flush, nil
	}
	length, err := strconv.ParseUint(string(packet), 16, 16)
	if err != nil || int(length) <= len(flush) || length > maxPacket {
		return "", errors.New("this is not git's protocol: a packet has no valid length")
	}
	packet = slices.Grow(packet, int(length))[:length]
	if _, err := io.ReadFull(r, packet[len(flush):]); err != nil {
		return "", cutShort(err)
	}
	return string(packet), nil
}

func cutShort(err error) error {
	if errors.Is(err, io.EOF) {
		return io.ErrUnexpectedEOF
	}
	return err
}

func packet(payload string) string { return fmt.Sprintf("%04x%s", len(flush)+len(payload), payload) }

// SkipAdvertisement reads past the list of refs with which a server greets a
// client over SSH. If the server sends an error in its place, that is returned.
func SkipAdvertisement(r *bufio.Reader) error {
	for {
		p, err := readPacket(r)
		if err != nil || p == flush {
			return cutShort(err)
		}
		if message, failed := strings.CutPrefix(p[len(flush):], "ERR "); failed {
			return fmt.Errorf("the server said: %s", action.Visible(strings.TrimSpace(message)))
		}
	}
}

// Refusal is a server's answer to a push, in the form that the client's
// capabilities ask for, that makes git print why beside each ref.
func Refusal(refs []action.RefUpdate, capabilities []string, why string) []byte {
	why = fmt.Sprintf("%.1000s", action.Visible(why))
	var statuses strings.Builder
	for _, ref := range refs {
		statuses.WriteString(packet("ng " + ref.Name + " " + why + "\n"))
	}
	return report(capabilities, statuses.String(), why)
}

// NoVerdict is Refusal for a push that may have run. git prints why, and that the
// remote failed to report on each ref.
func NoVerdict(capabilities []string, why string) []byte {
	return report(capabilities, "", action.Visible(why))
}

func report(capabilities []string, statuses, why string) (out []byte) {
	has := func(names ...string) bool {
		return slices.ContainsFunc(capabilities, func(c string) bool { return slices.Contains(names, c) })
	}
	var text []byte
	if has("report-status", "report-status-v2") {
		text = []byte(packet("unpack ok\n") + statuses + flush)
	}
	switch {
	case !has("side-band-64k", "side-band"):
		return text
	case text == nil:
		out = []byte(packet(fmt.Sprintf("\x03%.200s\n", why)))
	case statuses == "":
		out = []byte(packet(fmt.Sprintf("\x02%.200s\n", why)))
	}
	for chunk := range slices.Chunk(text, smallPacket-len(flush)-1) {
		out = append(out, packet("\x01"+string(chunk))...)
	}
	return append(out, flush...)
}
