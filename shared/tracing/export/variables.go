package export

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/ambassy/ambassy/shared/config"
	"github.com/ambassy/ambassy/shared/listen"
)

// Each option of the exporter has a name for all signals, and a stronger one for traces.
const (
	forAll       = "OTEL_EXPORTER_OTLP_"
	forTraces    = forAll + "TRACES_"
	protocolName = forTraces + "PROTOCOL"
)

// variables are the OTEL_* of an environment.
type variables map[string]string

func otelOf(environ []string) variables {
	v := variables{}
	for _, pair := range environ {
		if name, value, _ := strings.Cut(pair, "="); strings.HasPrefix(name, config.OTelPrefix) {
			v[name] = value
		}
	}
	return v
}

// option returns the name and the value of the variable that decides an option.
func (v variables) option(option string) (name, value string) {
	if name = forTraces + option; v[name] == "" {
		name = forAll + option
	}
	return name, v[name]
}

// readVariables returns what the SDK is to see, or nil if no traces are wanted. It checks what the
// SDK would pass over with a wrong result, or quote in a complaint.
func readVariables(env *config.Env) (variables, error) {
	v := otelOf(env.Environ())
	exporters := strings.Split(strings.ToLower(strings.ReplaceAll(v["OTEL_TRACES_EXPORTER"], " ", "")), ",")
	endpointName, endpoint := v.option("ENDPOINT")
	switch {
	case strings.EqualFold(v["OTEL_SDK_DISABLED"], "true"), slices.Contains(exporters, "none"), exporters[0] == "" && endpoint == "":
		return nil, nil
	case exporters[0] != "" && !slices.Contains(exporters, "otlp"):
		return nil, errors.New("OTEL_TRACES_EXPORTER must be otlp or none")
	}

	name, protocol := v.option("PROTOCOL")
	v[protocolName] = cmp.Or(strings.ToLower(protocol), "http/protobuf")
	port, known := map[string]string{"grpc": "4317", "http/protobuf": "4318", "http/json": "4318"}[v[protocolName]]
	if !known {
		return nil, fmt.Errorf("%s must be http/protobuf, http/json or grpc", name)
	}
	if v[endpointName], known = v.withScheme(cmp.Or(endpoint, "localhost:"+port)); !known {
		return nil, fmt.Errorf("%s must be a URL such as http://localhost:%s", endpointName, port)
	}
	for _, name := range []string{forAll + "HEADERS", forTraces + "HEADERS"} {
		if _, ok := headerValues(v[name]); !ok {
			return nil, fmt.Errorf("%s must be name=value pairs with commas between, and %%25 for a percent sign", name)
		}
	}
	return v, nil
}

// withScheme completes a bare host:port, which gets TLS unless it is on this machine or said to have none.
func (v variables) withScheme(endpoint string) (_ string, ok bool) {
	bare := !strings.Contains(endpoint, "://")
	if bare {
		endpoint = "https://" + endpoint
	}
	address, err := url.Parse(endpoint)
	if err != nil {
		return "", false
	}
	if _, insecure := v.option("INSECURE"); bare && (strings.EqualFold(insecure, "true") || insecure == "" && listen.Loopback(address.Hostname())) {
		address.Scheme = "http"
	}
	overSocket := address.Scheme == "unix" && v[protocolName] == "grpc"
	return address.String(), overSocket || (address.Scheme == "http" || address.Scheme == "https") && address.Hostname() != ""
}

// headerValues returns the values of a list of headers, and reports whether all are well formed.
func headerValues(list string) (values []string, ok bool) {
	if list == "" {
		return nil, true
	}
	ok = true
	for pair := range strings.SplitSeq(list, ",") {
		name, escaped, paired := strings.Cut(pair, "=")
		value, err := url.PathUnescape(escaped)
		ok = ok && paired && err == nil && httpguts.ValidHeaderFieldName(strings.TrimSpace(name))
		values = append(values, strings.TrimSpace(escaped), strings.TrimSpace(value))
	}
	return values, ok
}

// Secrets returns the credentials for a collector that stand in the variables, for a [safetext.Masker].
func Secrets(env *config.Env) (secrets []string) {
	const shortest = 8 // a shorter value is the name of a tenant or a data set
	for name, list := range otelOf(env.Environ()) {
		if !strings.HasSuffix(name, "_HEADERS") {
			continue
		}
		values, _ := headerValues(list)
		for _, value := range append(values, list) {
			_, afterScheme, _ := strings.Cut(value, " ") // as in "Basic …"
			secrets = append(secrets, value, afterScheme)
		}
	}
	return slices.DeleteFunc(secrets, func(secret string) bool { return len(secret) < shortest })
}

// CapturesContent reports whether the operator wants prompts, answers and tools' output in spans.
func CapturesContent(env *config.Env) bool {
	choice := strings.ToLower(env.Get("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"))
	return slices.Contains([]string{"true", "span_only", "span_and_event"}, choice)
}
