package profile

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ambassy/ambassy/acpbridge/internal/confine/egress"
)

// opencodeProvider is what opencode knows of a provider with no settings.
type opencodeProvider struct {
	api       egress.API
	base      string
	variables []string
}

var opencodeProviders = map[string]opencodeProvider{
	"anthropic":   {egress.Anthropic, "https://api.anthropic.com/v1", []string{"ANTHROPIC_API_KEY"}},
	"openai":      {egress.OpenAI, "https://api.openai.com/v1", []string{"OPENAI_API_KEY"}},
	"google":      {egress.Gemini, "https://generativelanguage.googleapis.com/v1beta", []string{"GOOGLE_GENERATIVE_AI_API_KEY", "GEMINI_API_KEY"}},
	"opencode":    {egress.OpenAI, "https://opencode.ai/inference/openai/v1", []string{"OPENCODE_API_KEY"}},
	"opencode-go": {egress.OpenAI, "https://opencode.ai/inference/go/openai/v1", []string{"OPENCODE_API_KEY"}},
	"openrouter":  {egress.OpenAI, "https://openrouter.ai/api/v1", []string{"OPENROUTER_API_KEY"}},
	"groq":        {egress.OpenAI, "https://api.groq.com/openai/v1", []string{"GROQ_API_KEY"}},
	"mistral":     {egress.OpenAI, "https://api.mistral.ai/v1", []string{"MISTRAL_API_KEY"}},
	"deepseek":    {egress.OpenAI, "https://api.deepseek.com", []string{"DEEPSEEK_API_KEY"}},
	"xai":         {egress.OpenAI, "https://api.x.ai/v1", []string{"XAI_API_KEY"}},
	"lmstudio":    {egress.OpenAI, "http://127.0.0.1:1234/v1", nil},
}

// opencodePackages gives the API of a provider's "npm".
var opencodePackages = map[string]egress.API{
	"@ai-sdk/openai-compatible": egress.OpenAI, "@ai-sdk/openai": egress.OpenAI, "@openrouter/ai-sdk-provider": egress.OpenAI,
	"@ai-sdk/anthropic": egress.Anthropic, "@ai-sdk/google": egress.Gemini,
}

// opencodeSubscriptions gives the hosts of each provider's login.
var opencodeSubscriptions = map[string][]string{
	"openai":         {"chatgpt.com", "auth.openai.com"},
	"anthropic":      {"api.anthropic.com", "platform.claude.com"},
	"github-copilot": {"api.githubcopilot.com"},
	"opencode":       {"opencode.ai"},
}

// opencodeCredential leaves in config only the providers that are used: those of the
// chosen models, or else each that has a credential or settings.
func opencodeCredential(h *Host, s *Setup, config object) error {
	file := filepath.Join(h.dir("XDG_DATA_HOME", ".local/share"), "opencode", "auth.json")
	if h.Login != "" {
		file = filepath.Join(h.Login, "opencode", "auth.json")
	}
	stored, configured := readLogin(file), child(config, "provider")
	chosen, _, _ := strings.Cut(find[string](config, "model"), "/")
	small, _, _ := strings.Cut(find[string](config, "small_model"), "/")
	names := []string{small, chosen} // the last one names the credential
	if chosen == "" {
		names = opencodeCandidates(h, config, stored)
	}

	used := object{}
	var refusal error
	for _, name := range slices.Compact(names) {
		if name == "" {
			continue
		}
		provider := child(configured, name)
		switch ok, err := useOpencodeProvider(h, s, config, name, provider, find[object](stored, name)); {
		case err != nil && chosen != "":
			return err
		case err != nil:
			refusal = err
		case ok:
			used[name] = provider
		}
		if find[string](stored, name, "type") == "oauth" {
			s.share("data/opencode/auth.json", file)
		}
	}
	config["provider"] = used
	if len(used) == 0 {
		return refusal
	}
	config["enabled_providers"] = slices.Sorted(maps.Keys(used))
	if chosen == "" && len(used) > 1 {
		s.Credential = "a provider that opencode chooses; set ACP_MODEL to fix it"
	}
	for name, entry := range stored {
		if h.Confined && len(s.Logins) > 0 && find[string](entry, "type") != "oauth" {
			return fmt.Errorf("the agent needs %s for a subscription, and would find the key of %q there; "+
				"run `acpbridge login opencode` to give the bridge a login that holds the subscription alone", file, name)
		}
	}
	return nil
}

func opencodeCandidates(h *Host, config, stored object) []string {
	names := slices.AppendSeq(slices.Collect(maps.Keys(stored)), maps.Keys(child(config, "provider")))
	for name, known := range opencodeProviders {
		if firstSet(h.Env, known.variables...) != "" {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	enabled, limited := config["enabled_providers"].([]any)
	return slices.DeleteFunc(names, func(name string) bool {
		return limited && !slices.Contains(enabled, any(name)) || slices.Contains(find[[]any](config, "disabled_providers"), any(name))
	})
}

// useOpencodeProvider routes or lends one provider, and rewrites its settings. It reports false if there is no credential.
func useOpencodeProvider(h *Host, s *Setup, config object, name string, provider, login object) (bool, error) {
	options := child(provider, "options")
	base := cmp.Or(find[string](options, "baseURL"), find[string](provider, "api"))
	switch {
	case name == "amazon-bedrock":
		s.useAWS(h.Env, h.Home, append(awsHosts(find[string](options, "region")), base, find[string](options, "endpoint"))...)
	case strings.HasPrefix(name, "google-vertex"):
		s.useGoogleCloud(h.Env, h.Home, base, find[string](options, "location")+"-aiplatform.googleapis.com")
	case strings.HasPrefix(name, "azure"):
		s.useAzure(h.Env, "Azure", cmp.Or(find[string](options, "resourceName"), find[string](login, "metadata", "resourceName"),
			h.Env["AZURE_RESOURCE_NAME"], h.Env["AZURE_COGNITIVE_SERVICES_RESOURCE_NAME"]), base)
	case login["type"] == "oauth":
		s.lend(h.whose("a subscription"), append([]string{base}, opencodeSubscriptions[name]...)...)
	default:
		return routeOpencode(h, s, config, name, provider, login)
	}
	if key := cmp.Or(find[string](options, "apiKey"), find[string](login, "key")); key != "" {
		options["apiKey"] = key
		s.Tokens = append(s.Tokens, key)
	}
	return true, nil
}

func routeOpencode(h *Host, s *Setup, config object, name string, provider, login object) (bool, error) {
	known, options := opencodeProviders[name], child(provider, "options")
	variables := slices.Clone(known.variables)
	for _, variable := range find[[]any](provider, "env") {
		variables = append(variables, fmt.Sprint(variable))
	}
	kind, key := fmt.Sprintf("the provider %q in opencode's settings", name), find[string](options, "apiKey")
	switch variable := firstSet(h.Env, variables...); {
	case key != "":
		kind = "an API key of " + kind
	case login["type"] == "api":
		kind, key = h.whose("an API key"), find[string](login, "key")
	case variable != "":
		kind, key = "an API key ("+variable+")", h.Env[variable]
	}

	// opencode's own service has an address for each API, and so serves one kind of model at a time.
	if model, ok := strings.CutPrefix(find[string](config, "model"), name+"/"); ok && strings.HasPrefix(known.base, "https://opencode.ai/") {
		switch service := strings.TrimSuffix(known.base, "openai/v1"); {
		case strings.HasPrefix(model, "claude"):
			known.api, known.base = egress.Anthropic, service+"anthropic/v1"
		case strings.HasPrefix(model, "gemini"):
			known.api, known.base = egress.Gemini, service+"google/v1beta"
		}
		config["small_model"] = cmp.Or(config["small_model"], config["model"])
		key = cmp.Or(key, "public") // for its free models
	}
	api := cmp.Or(known.api, egress.OpenAI)
	if npm := find[string](provider, "npm"); npm != "" && (known.api == "" || opencodePackages[npm] != "") {
		api = opencodePackages[npm]
	}
	base := cmp.Or(find[string](options, "baseURL"), find[string](provider, "api"), known.base)
	header := addHeaders(setKey(http.Header{}, api, key), find[object](options, "headers"))
	switch {
	case api == "" || base == "":
		err := s.withoutRoute(h, key, fmt.Sprintf("opencode's settings give the provider %q no options.baseURL with an npm package whose API the gateway knows", name))
		if err == nil {
			s.Credential = fmt.Sprintf("the provider %q, which the agent reaches itself", name)
		}
		return err == nil, err
	case len(header) == 0 && known.variables != nil && options["authToken"] == nil:
		return false, nil
	}

	if token := find[string](options, "authToken"); token != "" {
		header.Set("Authorization", "Bearer "+token)
	}
	for id, model := range find[object](provider, "models") {
		if model, ok := model.(object); ok {
			if config["model"] == name+"/"+id {
				addHeaders(header, find[object](model, "headers"))
			}
			delete(model, "headers")
		}
	}
	maps.DeleteFunc(options, func(option string, value any) bool {
		_, isSwitch := value.(bool) // such as setCacheKey
		return secretName.MatchString(option) && !isSwitch
	})
	delete(provider, "api")
	address, err := s.route(h, name, api, base, header)
	options["baseURL"], options["apiKey"], s.Credential = address, h.Placeholder, kind
	return err == nil, err
}
