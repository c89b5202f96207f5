package a2aserver

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2acompat/a2av0"
	"github.com/a2aproject/a2a-go/v2/a2asrv"

	"github.com/ambassy/ambassy/shared/parts"
)

const (
	bearerScheme = "bearer"
	anyFile      = "application/octet-stream"
)

// A card is the Agent Card as it is served, and what it commits the server to.
type card struct {
	body     []byte
	etag     string
	modified time.Time
	draft    bool

	inputModes         []string
	requiredExtensions []string
}

// interfaces lists the ways in, the preferred one first. grpcAddress may be empty.
func interfaces(url, grpcAddress string) []*a2a.AgentInterface {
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

// newCard completes an agent's description with what the server knows.
func newCard(described *a2a.AgentCard, settings *Settings, ways []*a2a.AgentInterface) (*card, error) {
	if described == nil {
		return nil, errors.New("a2aserver: the card is nil")
	}
	full := *described
	full.SupportedInterfaces = ways
	full.Capabilities = a2a.AgentCapabilities{
		Streaming: true, PushNotifications: len(settings.PushHosts) > 0, Extensions: described.Capabilities.Extensions,
	}
	full.SecuritySchemes, full.SecurityRequirements = nil, nil
	if settings.needsToken() {
		full.SecuritySchemes = a2a.NamedSecuritySchemes{bearerScheme: a2a.HTTPAuthSecurityScheme{Scheme: "Bearer"}}
		full.SecurityRequirements = a2a.SecurityRequirementsOptions{{bearerScheme: {}}}
	}
	// These lists are required, and nil would go out as null.
	full.DefaultInputModes = append([]string{}, full.DefaultInputModes...)
	full.DefaultOutputModes = append([]string{}, full.DefaultOutputModes...)
	full.Skills = slices.Clone(full.Skills)

	c := &card{modified: time.Now(), inputModes: slices.Clone(full.DefaultInputModes)}
	for i, skill := range full.Skills {
		full.Skills[i].Tags = append([]string{}, skill.Tags...)
		for _, mode := range skill.InputModes {
			if !slices.Contains(c.inputModes, mode) {
				c.inputModes = append(c.inputModes, mode)
			}
		}
	}
	for _, extension := range full.Capabilities.Extensions {
		if extension.Required {
			c.requiredExtensions = append(c.requiredExtensions, extension.URI)
		}
	}
	var err error
	if c.body, err = encodeCard(&full); err != nil {
		return nil, fmt.Errorf("encode the Agent Card: %w", err)
	}
	digest := sha256.Sum256(c.body)
	c.etag = fmt.Sprintf(`"%x"`, digest[:16])
	return c, nil
}

// encodeCard writes one card with the members of both 1.0 and 0.3.
func encodeCard(full *a2a.AgentCard) ([]byte, error) {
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
	members["securitySchemes"] = json.RawMessage(
		`{"` + bearerScheme + `": {"httpAuthSecurityScheme": {"scheme": "Bearer"}, "type": "http", "scheme": "Bearer"}}`)
	return json.MarshalIndent(members, "", "  ")
}

func (c *card) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Cache-Control", "max-age=60")
	if c.draft {
		w.Header().Set("Cache-Control", "max-age=0")
	}
	w.Header().Set("ETag", c.etag)
	http.ServeContent(w, r, "", c.modified, bytes.NewReader(c.body))
}

// takes reports whether the card admits a part, and as what media type. Any
// text part passes as text/plain, any data part as application/json, and any
// file as application/octet-stream. A card that lists nothing takes everything.
func (c *card) takes(part *a2a.Part) (mediaType string, ok bool) {
	general := anyFile
	switch part.Content.(type) {
	case a2a.Text:
		general = parts.MediaText
	case a2a.Data:
		general = parts.MediaJSON
	}
	mediaType = bareType(cmp.Or(part.MediaType, general))
	family, _, _ := strings.Cut(mediaType, "/")
	return mediaType, len(c.inputModes) == 0 || slices.ContainsFunc(c.inputModes, func(mode string) bool {
		mode = bareType(mode)
		return mode == mediaType || mode == general || mode == "*/*" || mode == family || mode == family+"/*"
	})
}

func bareType(mediaType string) string {
	mediaType, _, _ = strings.Cut(mediaType, ";")
	return strings.ToLower(strings.TrimSpace(mediaType))
}
