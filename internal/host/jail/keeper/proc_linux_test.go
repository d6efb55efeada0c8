package keeper

import (
	"net/netip"
	"testing"

	"chela/internal/testkit/check"
)

const table = `  sl  local_address rem_address   st tx_queue rx_queue tr tm->when retrnsmt   uid  timeout inode
   0: 0100007F:0BB8 00000000:0000 0A 00000000:00000000 00:00000000 00000000     0        0 1 1
   1: 0100007F:0BB8 0100007F:9C40 01 00000000:00000000 00:00000000 00000000     0        0 2 1
   0: 00000000000000000000000001000000:1F90 00000000000000000000000000000000:0000 0A 00000000:00000000
`

func TestOnlyListenersAreListed(t *testing.T) {
	var got []netip.AddrPort
	for _, l := range parseListeners(table) {
		ip, _ := netip.AddrFromSlice(l.IP)
		got = append(got, netip.AddrPortFrom(ip, l.Port))
	}
	check.EqualText(t, got, "[127.0.0.1:3000 [::1]:8080]")
}

func FuzzListeners(f *testing.F) {
	f.Add(table)
	f.Fuzz(func(t *testing.T, text string) {
		for _, l := range parseListeners(text) {
			if _, ok := netip.AddrFromSlice(l.IP); !ok {
				t.Errorf("%v is no address", l.IP)
			}
		}
	})
}
