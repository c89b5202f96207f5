# Makes prices.json from the catalogue of models.dev (MIT licence). docs/operate/network.md has the command.
def rates: {input, output, cacheRead: (.cache_read // .input), cacheWrite: (.cache_write // .input)};

def price:
  {
    rates: (.cost | rates),
    long: ([.cost.tiers[]? | select(.tier.type == "context") | {above: .tier.size} + rates] | sort_by(.above)),
    modes: ([.experimental.modes // {} | to_entries[] | select(.value.cost)
      | {key: (.key, (.value.provider.body | .speed // .service_tier)), value: (.value.cost | rates)}] | from_entries)
  } | with_entries(select(.value | length > 0));

[(.anthropic, .openai, .google).models | to_entries[]
  | select(.value.modalities.output == ["text"] and .value.cost.output > 0)] | sort_by(.key)
| "{\"source\": \($source | tojson), \"date\": \($date | tojson), \"models\": {",
  (map("\(.key | tojson): \(.value | price | tojson)") | join(",\n")),
  "}}"
