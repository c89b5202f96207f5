package binding

import (
	"errors"
	"net/http"

	"github.com/ambassy/ambassy/shared/taskstore"
)

// RefuseWhile answers the A2A calls of a mux from [NewMux] with 503 for as long as away returns an error.
// The card and further routes are still served.
func RefuseWhile(away func() error, mux *http.ServeMux) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if err := away(); err != nil {
			if _, pattern := mux.Handler(r); pattern == jsonrpcPattern || pattern == restPattern {
				refuseUnread(w, r, http.StatusServiceUnavailable, awayText(err))
				return
			}
		}
		mux.ServeHTTP(w, r)
	}
}

// RefuseGRPCWhile does the same for gRPC.
func RefuseGRPCWhile(away func() error, next http.Handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if err := away(); err != nil {
			RefuseGRPC(w, r, http.StatusServiceUnavailable, awayText(err))
			return
		}
		next.ServeHTTP(w, r)
	}
}

func awayText(err error) string { return err.Error() + ", and has done nothing; try again" }

// failedRead has a read that met an outage answered with 503. It returns err.
func (x *exchange) failedRead(err error) error {
	if errors.Is(err, taskstore.ErrUnavailable) {
		x.refusal = err
	}
	return err
}
