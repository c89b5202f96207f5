// Package card serves the Agent Card, and knows what it commits the server to.
package card

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2acompat/a2av0"
	"github.com/a2aproject/a2a-go/v2/a2asrv"

	"github.com/ambassy/ambassy/shared/parts"
)

const bearerScheme, oidcScheme = "bearer", "oidc"

// A Card is what the server knows of itself, and the agent's latest description.
// Call [Card.Set] before anything else.
type Card struct {
	Interfaces       []*a2a.AgentInterface
	NeedsToken, Push bool
	DiscoveryURL     string // of the identity provider, if there is one
	SendOnce         bool   // a message that is sent again gives its first task

	setting sync.Mutex
	current atomic.Pointer[Revision]
}

// A Revision is the card as one call to [Card.Set] left it.
type Revision struct {
	InputModes         []string // of the card and its skills
	RequiredExtensions []string

	described          *a2a.AgentCard
	draft              bool
	extensions         []string
	body               []byte
	etag, cacheControl string
	modified           time.Time
}

// Activated returns those of the card's extensions that the values of a request's header name.
func (r *Revision) Activated(header []string) []string {
	requested := strings.Split(strings.Join(header, ","), ",")
	return slices.DeleteFunc(slices.Clone(r.extensions), func(uri string) bool {
		return !slices.ContainsFunc(requested, func(name string) bool { return strings.TrimSpace(name) == uri })
	})
}

// Current returns the revision that is being served.
func (c *Card) Current() *Revision { return c.current.Load() }

// Interfaces lists the bindings, the preferred one first. grpcAddress may be empty.
func Interfaces(url, grpcAddress string) []*a2a.AgentInterface {
	list := []*a2a.AgentInterface{
		a2a.NewAgentInterface(url, a2a.TransportProtocolJSONRPC),
		// Clients add paths such as /message:send to the REST URL as it stands.
		a2a.NewAgentInterface(strings.TrimSuffix(url, "/"), a2a.TransportProtocolHTTPJSON),
	}
	if grpcAddress != "" {
		list = append(list, a2a.NewAgentInterface(grpcAddress, a2a.TransportProtocolGRPC))
	}
	return append(list, &a2a.AgentInterface{URL: url, ProtocolBinding: a2a.TransportProtocolJSONRPC, ProtocolVersion: a2av0.Version})
}

// Set serves a description of the agent. Clients are told not to cache a draft.
func (c *Card) Set(described *a2a.AgentCard, draft bool) error {
	c.setting.Lock()
	defer c.setting.Unlock()
	return c.set(described, draft)
}

// SetSendOnce changes SendOnce on a card that is being served.
func (c *Card) SetSendOnce(on bool) error {
	c.setting.Lock()
	defer c.setting.Unlock()
	if c.SendOnce == on {
		return nil
	}
	c.SendOnce = on
	return c.set(c.Current().described, c.Current().draft)
}

func (c *Card) set(described *a2a.AgentCard, draft bool) error {
	if described == nil {
		return errors.New("a2aserver: the card is nil")
	}
	full := *described
	full.SupportedInterfaces = c.Interfaces
	full.Capabilities = a2a.AgentCapabilities{Streaming: true, PushNotifications: c.Push, Extensions: described.Capabilities.Extensions}
	if c.SendOnce {
		full.Capabilities.Extensions = append(slices.Clip(full.Capabilities.Extensions), a2a.AgentExtension{
			URI: parts.SendOnceURI, Description: "A message that is sent again with the same messageId gives its first task.",
		})
	}
	full.SecuritySchemes, full.SecurityRequirements = nil, nil
	if c.NeedsToken {
		full.SecuritySchemes = a2a.NamedSecuritySchemes{bearerScheme: a2a.HTTPAuthSecurityScheme{Scheme: "Bearer"}}
		full.SecurityRequirements = a2a.SecurityRequirementsOptions{{bearerScheme: {}}}
	}
	if c.DiscoveryURL != "" {
		full.SecuritySchemes[oidcScheme] = a2a.OpenIDConnectSecurityScheme{OpenIDConnectURL: c.DiscoveryURL}
		full.SecurityRequirements = append(full.SecurityRequirements, a2a.SecurityRequirements{oidcScheme: {}})
	}
	// These lists are required, and nil would go out as null.
	full.DefaultInputModes = append([]string{}, full.DefaultInputModes...)
	full.DefaultOutputModes = append([]string{}, full.DefaultOutputModes...)
	full.Skills = slices.Clone(full.Skills)

	next := &Revision{described: described, draft: draft, InputModes: slices.Clone(full.DefaultInputModes), modified: time.Now(), cacheControl: "max-age=60"}
	if draft {
		next.cacheControl = "max-age=0"
	}
	for i, skill := range full.Skills {
		full.Skills[i].Tags = append([]string{}, skill.Tags...)
		for _, mode := range skill.InputModes {
			if !slices.Contains(next.InputModes, mode) {
				next.InputModes = append(next.InputModes, mode)
			}
		}
	}
	for _, extension := range full.Capabilities.Extensions {
		next.extensions = append(next.extensions, extension.URI)
		if extension.Required {
			next.RequiredExtensions = append(next.RequiredExtensions, extension.URI)
		}
	}
	var err error
	if next.body, err = encode(&full); err != nil {
		return fmt.Errorf("encode the Agent Card: %w", err)
	}
	digest := sha256.Sum256(next.body)
	next.etag = fmt.Sprintf(`"%x"`, digest[:16])
	c.current.Store(next)
	return nil
}

// encode writes one card with the members of both 1.0 and 0.3.
func encode(full *a2a.AgentCard) ([]byte, error) {
	producer, _ := a2av0.NewStaticAgentCardProducer(full).(a2asrv.AgentCardJSONProducer)
	body, err := producer.CardJSON(context.Background())
	if err != nil || len(full.SecuritySchemes) == 0 {
		return body, err
	}
	// The SDK puts the 1.0 form of a scheme under a name that no 1.0 client looks for.
	var members map[string]json.RawMessage
	if err := json.Unmarshal(body, &members); err != nil {
		return nil, err
	}
	type object = map[string]any
	schemes := object{bearerScheme: object{"httpAuthSecurityScheme": object{"scheme": "Bearer"}, "type": "http", "scheme": "Bearer"}}
	if oidc, ok := full.SecuritySchemes[oidcScheme].(a2a.OpenIDConnectSecurityScheme); ok {
		address := oidc.OpenIDConnectURL
		schemes[oidcScheme] = object{"openIdConnectSecurityScheme": object{"openIdConnectUrl": address}, "type": "openIdConnect", "openIdConnectUrl": address}
	}
	if members["securitySchemes"], err = json.Marshal(schemes); err != nil {
		return nil, err
	}
	return json.MarshalIndent(members, "", "  ")
}

func (c *Card) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	current := c.Current()
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Cache-Control", current.cacheControl)
	w.Header().Set("ETag", current.etag)
	// It tells wiretap, which may reach the agent directly, what path a proxy strips.
	w.Header().Set("Content-Location", strings.TrimSuffix(c.Interfaces[0].URL, "/")+r.URL.EscapedPath())
	http.ServeContent(w, r, "", current.modified, bytes.NewReader(current.body))
}
