package listen

import (
	"cmp"
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/json"
	"fmt"
	"mime"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"
)

// A Guard decides which requests reach a handler.
type Guard struct {
	config Config
	public *url.URL
	hosts  []string // host or host:port, beside loopback
	anyIP  bool
	keys   []key
}

// A key holds a token's digest, so that comparing takes the same time whatever
// the lengths.
type key struct {
	caller string
	digest [sha256.Size]byte
}

// NewGuard returns the guard for a Config that has passed [Config.Check].
func NewGuard(c Config) *Guard {
	c.MaxBodyBytes = cmp.Or(c.MaxBodyBytes, 32<<20)
	c.StallTimeout = cmp.Or(c.StallTimeout, 30*time.Second)
	if c.Refuse == nil {
		c.Refuse = refuseAsJSON
	}
	g := &Guard{config: c, public: c.public(), hosts: slices.Clone(c.AllowedHosts)}
	if g.public != nil {
		g.hosts = append(g.hosts, g.public.Hostname())
	}
	if c.Wide() {
		g.hosts = append(g.hosts, c.host())
		// Rebinding needs a name that the attacker owns. These are not such names.
		g.anyIP = len(c.AllowedHosts) == 0
		if name, err := os.Hostname(); err == nil && g.anyIP {
			g.hosts = append(g.hosts, name)
		}
	}
	if c.Token != "" {
		g.keys = append(g.keys, key{"", sha256.Sum256([]byte(c.Token))})
	}
	for name, token := range c.Callers {
		g.keys = append(g.keys, key{name, sha256.Sum256([]byte(token))})
	}
	return g
}

// Wrap returns next behind every check, in this order: Host and Origin (403),
// token (401), content type (415), declared body size (413). A body of unknown
// length that runs over fails its reader with an [http.MaxBytesError].
//
// The writer that next gets implements [http.Flusher], and gives up on a client
// that has stopped reading. It marks server-sent events as not to be buffered.
// The body is a [TimedBody].
func (g *Guard) Wrap(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		caller, refusal := g.admit(r)
		r = r.WithContext(WithCaller(r.Context(), caller))
		timed := newTimedWriter(w, g.config.StallTimeout)
		defer timed.arm() // the server still has its buffer to flush
		if r.ContentLength != 0 {
			r.Body = TimedBody(w, r, cmp.Or(g.config.BodyTimeout, g.config.StallTimeout))
			if g.config.MaxBodyBytes > 0 {
				r.Body = http.MaxBytesReader(w, r.Body, g.config.MaxBodyBytes)
			}
		}
		switch refusal.Status {
		case 0:
			next.ServeHTTP(timed, r)
			return
		case http.StatusUnauthorized:
			w.Header().Set("WWW-Authenticate", "Bearer")
		case http.StatusServiceUnavailable:
			w.Header().Set("Retry-After", "1")
		}
		if r.ContentLength != 0 && r.ProtoMajor == 1 {
			w.Header().Set("Connection", "close") // or the server would wait for the body before it answers
		}
		g.config.Refuse(timed, r, refusal.Status, refusal.Message)
	})
}

// A Refusal is why a request may not pass. Its HTTP status is 0 if it may.
type Refusal struct {
	Status  int
	Message string
}

func (g *Guard) admit(r *http.Request) (caller string, refusal Refusal) {
	switch {
	case !g.ownHost(r.Host):
		return "", Refusal{http.StatusForbidden, fmt.Sprintf("the Host %q is not this server's; %s", r.Host, g.hostAdvice())}
	case !g.ownOrigin(r):
		return "", Refusal{http.StatusForbidden, "a web page of another origin may not call this server; call it from a program, with no Origin header"}
	}
	caller, refusal = g.authenticate(r)
	switch limit := g.config.MaxBodyBytes; {
	case refusal.Status != 0:
	case !g.config.OwnLogin && !carriesJSON(r):
		refusal = Refusal{http.StatusUnsupportedMediaType, `the body must be JSON; send "Content-Type: application/json"`}
	case limit > 0 && r.ContentLength > limit:
		refusal = Refusal{http.StatusRequestEntityTooLarge, fmt.Sprintf("the body has %d bytes and the limit is %d; %s", r.ContentLength, limit, g.sizeAdvice())}
	}
	return caller, refusal
}

func (g *Guard) hostAdvice() string {
	switch names := g.config.Names; {
	case names.AllowedHosts != "":
		return "add it to " + names.AllowedHosts
	case names.PublicURL != "":
		return "to serve under that name, set " + names.PublicURL
	}
	return "use the address that the server is bound to"
}

func (g *Guard) sizeAdvice() string {
	if name := g.config.Names.MaxBodyBytes; name != "" {
		return "send less, or raise " + name
	}
	return "send less"
}

// authenticate returns the caller's name. Where no token is configured, everybody is the caller "".
func (g *Guard) authenticate(r *http.Request) (caller string, refusal Refusal) {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if token = strings.TrimSpace(token); !strings.EqualFold(scheme, "Bearer") {
		token = ""
	}
	switch caller, known := g.holder(token); {
	case known || g.open(r):
		return caller, Refusal{}
	case g.config.Identify != nil:
		return g.config.Identify(r.Context(), token)
	case len(g.keys) == 0:
		return "", Refusal{}
	}
	return "", Refusal{http.StatusUnauthorized,
		fmt.Sprintf(`the bearer token is missing or wrong; send "Authorization: Bearer <token>" with the server's %s`, g.config.Names.orDefaults().Token)}
}

// holder looks a token up in constant time.
func (g *Guard) holder(token string) (caller string, ok bool) {
	if token == "" {
		return "", false
	}
	digest := sha256.Sum256([]byte(token))
	for _, k := range g.keys {
		if subtle.ConstantTimeCompare(digest[:], k.digest[:]) == 1 {
			caller, ok = k.caller, true
		}
	}
	return caller, ok
}

func (g *Guard) open(r *http.Request) bool {
	return (r.Method == http.MethodGet || r.Method == http.MethodHead) && slices.Contains(g.config.OpenPaths, r.URL.EscapedPath())
}

// ownHost ignores the port unless AllowedHosts names one: a tunnel or a
// container's port mapping changes it, and a rebinding page gains nothing by it.
func (g *Guard) ownHost(header string) bool {
	host, port := splitHost(header)
	if Loopback(host) {
		return true
	}
	if _, err := netip.ParseAddr(host); err == nil && g.anyIP {
		return true
	}
	return slices.ContainsFunc(g.hosts, func(allowed string) bool {
		allowedHost, allowedPort := splitHost(allowed)
		return host == allowedHost && (allowedPort == "" || allowedPort == port)
	})
}

// ownOrigin admits programs, which name no origin, and the server's own pages.
// A page on another port of localhost is as foreign as any other.
func (g *Guard) ownOrigin(r *http.Request) bool {
	origin := r.Header.Get("Origin")
	if origin == "" {
		// An image or a frame is fetched with no Origin. Following a link is fine.
		site := r.Header.Get("Sec-Fetch-Site")
		return site != "cross-site" && site != "same-site" ||
			r.Method == http.MethodGet && r.Header.Get("Sec-Fetch-Dest") == "document"
	}
	return strings.EqualFold(origin, "http://"+r.Host) || strings.EqualFold(origin, "https://"+r.Host) ||
		g.public != nil && strings.EqualFold(origin, g.public.Scheme+"://"+g.public.Host)
}

// carriesJSON refuses the types that a page can post without asking first. A
// POST with no body and no type passes, as A2A's REST cancel and subscribe are sent so.
func carriesJSON(r *http.Request) bool {
	if r.Method != http.MethodPost && r.Method != http.MethodPut && r.Method != http.MethodPatch {
		return true
	}
	declared := r.Header.Get("Content-Type")
	if declared == "" {
		return r.ContentLength == 0
	}
	mediaType, _, err := mime.ParseMediaType(declared)
	return err == nil && (mediaType == "application/json" ||
		strings.HasPrefix(mediaType, "application/") && strings.HasSuffix(mediaType, "+json"))
}

func refuseAsJSON(w http.ResponseWriter, _ *http.Request, status int, message string) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.WriteHeader(status)
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(map[string]any{"error": map[string]any{"code": status, "message": message}}) // the client may have gone
}

type callerKey struct{}

// WithCaller returns a context of which [Caller] gives that name, as the guard does for a request.
func WithCaller(ctx context.Context, name string) context.Context {
	return context.WithValue(ctx, callerKey{}, name)
}

// Caller returns the name that Config.Callers or Config.Identify gives the
// request's token. It is "" for Config.Token, and where no token was needed.
func Caller(ctx context.Context) string {
	name, _ := ctx.Value(callerKey{}).(string)
	return name
}
