package profile

import (
	"cmp"
	"os"
	"path/filepath"
	"regexp"
	"strings"
)

// A cloud's variables and files open much more than a model, so the agent gets
// them only when that cloud serves its model. Each function allows the hosts of the model
// and of the sign-in, and never a whole domain, under which anyone can rent a host.

var awsRegion = regexp.MustCompile(`(?m)^\s*(?:sso_)?region\s*=\s*([a-z0-9-]+)`)

func (s *Setup) useAWS(env map[string]string, home string, addresses ...string) {
	s.passSecrets(env, "AWS_*")
	dir := filepath.Join(home, ".aws")
	regions := []string{cmp.Or(env["AWS_REGION"], env["AWS_DEFAULT_REGION"], "us-east-1"), env["ANTHROPIC_SMALL_FAST_MODEL_AWS_REGION"]}
	config, _ := ReadStart(os.OpenFile, cmp.Or(env["AWS_CONFIG_FILE"], filepath.Join(dir, "config")), 1<<20)
	for _, match := range awsRegion.FindAllSubmatch(config, -1) {
		regions = append(regions, string(match[1]))
	}
	for _, region := range regions {
		if region != "" {
			addresses = append(addresses, awsHosts(region)...)
		}
	}
	for name, value := range env {
		if strings.HasPrefix(name, "AWS_ENDPOINT_URL") {
			addresses = append(addresses, value)
		}
	}
	s.lend("a cloud provider (Amazon Bedrock)", append(addresses, "sts.amazonaws.com")...)
	if cmp.Or(env["AWS_BEARER_TOKEN_BEDROCK"], env["AWS_ACCESS_KEY_ID"]) != "" {
		return
	}
	s.Reads = append(s.Reads, filepath.Join(dir, "config"), filepath.Join(dir, "credentials"),
		env["AWS_CONFIG_FILE"], env["AWS_SHARED_CREDENTIALS_FILE"], env["AWS_WEB_IDENTITY_TOKEN_FILE"])
	s.Writes = append(s.Writes, filepath.Join(dir, "sso", "cache"), filepath.Join(dir, "login", "cache"))
}

func awsHosts(region string) []string {
	hosts := []string{"bedrock-mantle." + region + ".api.aws", region + ".signin.aws.amazon.com"}
	for _, service := range []string{"bedrock-runtime", "bedrock", "sts", "oidc", "portal.sso"} {
		hosts = append(hosts, service+"."+region+".amazonaws.com")
	}
	return hosts
}

func (s *Setup) useGoogleCloud(env map[string]string, home string, addresses ...string) {
	s.pass(env, "GOOGLE_APPLICATION_CREDENTIALS", "GOOGLE_CLOUD_*", "GCLOUD_PROJECT", "CLOUD_ML_REGION", "VERTEX_*")
	addresses = append(addresses, "us-central1-aiplatform.googleapis.com", "us-east5-aiplatform.googleapis.com")
	for name, region := range s.Env {
		if strings.Contains(name, "_REGION") || strings.HasSuffix(name, "_LOCATION") {
			addresses = append(addresses, region+"-aiplatform.googleapis.com", "aiplatform."+region+".rep.googleapis.com")
		}
	}
	s.lend("a cloud provider (Google Vertex AI)", append(addresses, "aiplatform.googleapis.com", "oauth2.googleapis.com", "sts.googleapis.com")...)
	usual := filepath.Join(home, ".config", "gcloud", "application_default_credentials.json")
	s.Reads = append(s.Reads, cmp.Or(env["GOOGLE_APPLICATION_CREDENTIALS"], usual))
}

func (s *Setup) useAzure(env map[string]string, product, resource string, addresses ...string) {
	s.passSecrets(env, "AZURE_*")
	if resource != "" {
		addresses = append(addresses, resource+".services.ai.azure.com", resource+".openai.azure.com", resource+".cognitiveservices.azure.com")
	}
	s.lend("a cloud provider ("+product+")", append(addresses, cmp.Or(env["AZURE_AUTHORITY_HOST"], "login.microsoftonline.com"))...)
	s.Reads = append(s.Reads, env["AZURE_FEDERATED_TOKEN_FILE"], env["AZURE_CLIENT_CERTIFICATE_PATH"])
}
