package harness

import (
	"math/rand/v2"
	"net"
	"strconv"
)

// FreePort gives a port that is not yet in taken, for a service that must come back on the same one.
// It lies below the ports that the system hands out, so no connection takes it meanwhile.
func FreePort(t T, taken map[string]bool) string {
	t.Helper()
	for range 100 {
		port := strconv.Itoa(20000 + rand.IntN(10000))
		if listener, err := net.Listen("tcp", "127.0.0.1:"+port); err == nil {
			if _ = listener.Close(); !taken[port] {
				taken[port] = true
				return port
			}
		}
	}
	t.Fatalf("no free port")
	return ""
}
