#include "site_config.h"

#include "base/files.h"
#include "base/text.h"
#include "job/settings.h"
#include "slurm_support.h"

namespace pmix_custom::site_config {
namespace {

// The pairs keep the order of the file, so that the last of two wins.
KeyValues pairs_seen;

slurm::OptionTable* empty_table(bool reads_whole_lines);

// Slurm reads only the first pair of a line of mpi.conf. This handler makes Slurm read the rest too, as it does in
// slurm.conf.
int read_pair(void** data, int /*type*/, const char* key, const char* value, const char* /*line*/,
              char** rest) noexcept {
    try {
        *data = slurm::give(value);
        pairs_seen[key] = value;
        if (!trim(*rest).empty()) {
            slurm::OptionTable* table = empty_table(true);
            slurm::s_p_parse_line(table, *rest, rest);
            slurm::s_p_hashtbl_destroy(table);
        }
        return 1;
    } catch (const std::exception&) {
        return -1;
    }
}

slurm::OptionTable* empty_table(bool reads_whole_lines) {
    std::vector<std::string> keys;
    for (const SettingDefinition& setting : setting_definitions()) keys.emplace_back(setting.key);
    std::vector<slurm::Option> options(keys.size() + 1);
    for (size_t i = 0; i < keys.size(); ++i) {
        options[i].key = keys[i].data();
        options[i].type = slurm::string_option;
        if (reads_whole_lines) options[i].handler = reinterpret_cast<void*>(read_pair);
    }
    return slurm::s_p_hashtbl_create(options.data());
}

}  // namespace

void declare(slurm::Option** options, int* count) {
    const auto settings = setting_definitions();
    auto* all = slurm::allocate<slurm::Option>(static_cast<size_t>(*count) + settings.size() + 1);
    std::copy_n(*options, *count, all);
    for (const SettingDefinition& setting : settings) {
        slurm::Option& option = all[(*count)++];
        option.key = slurm::give(setting.key);
        option.type = slurm::string_option;
        option.handler = reinterpret_cast<void*>(read_pair);
    }
    void* previous = std::exchange(*options, all);
    slurm::slurm_xfree(&previous);
}

KeyValues from_table(const slurm::OptionTable* table) {
    KeyValues values = std::exchange(pairs_seen, {});
    if (table == nullptr) return values;
    for (const SettingDefinition& setting : setting_definitions()) {
        const std::string key(setting.key);
        char* value = nullptr;
        if (slurm::s_p_get_string(&value, key.c_str(), table) != 0) values.emplace(key, slurm::take(value));
    }
    return values;
}

slurm::OptionTable* to_table(const KeyValues& values) {
    slurm::OptionTable* table = empty_table(false);
    for (const auto& [key, value] : values) {
        // Without quotes, the value would end at a space. A value from the file never has both a space and a quote.
        const bool quote = value.find('"') == std::string::npos;
        slurm::s_p_parse_pair(table, key.c_str(), (quote ? '"' + value + '"' : value).c_str());
    }
    return table;
}

void* to_list(const KeyValues& values) {
    const auto settings = resolve_settings(values, {});
    auto* list = slurm_list_create(slurm::destroy_config_key_pair);
    for (const SettingDefinition& setting : setting_definitions()) {
        const auto found = values.find(std::string(setting.key));
        std::string_view value = found == values.end() ? setting.default_value : found->second;
        // Stock's switches can choose the transport too.
        if (setting.key == "PMIxTransport" && settings) value = to_string(settings->transport);
        auto* pair = slurm::allocate<slurm::KeyPair>(1);
        *pair = {slurm::give(setting.key), value.empty() ? nullptr : slurm::give(value)};
        slurm_list_append(list, pair);
    }
    return list;
}

KeyValues read_file() {
    std::string path = slurm::take(slurm::get_extra_conf_path("mpi.conf"));
    // Slurm would complain of a file that is missing or empty.
    if (pmix_custom::read_file(path, size_t{1} << 20U).value_or("").empty()) return {};
    slurm::OptionTable* table = empty_table(true);
    slurm::parse_known_keys(table, path.data());
    KeyValues values = from_table(table);
    slurm::s_p_hashtbl_destroy(table);
    return values;
}

}  // namespace pmix_custom::site_config
