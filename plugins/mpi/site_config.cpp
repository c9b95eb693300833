#include "site_config.h"

#include <unistd.h>

#include "job/settings.h"
#include "slurm_support.h"

namespace pmix_custom::site_config {
namespace {

slurm::OptionTable* empty_table() {
    std::vector<std::string> keys;
    for (const SettingDefinition& setting : setting_definitions()) keys.emplace_back(setting.key);
    std::vector<slurm::Option> options(keys.size() + 1);
    for (size_t i = 0; i < keys.size(); ++i) {
        options[i].key = keys[i].data();
        options[i].type = slurm::string_option;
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
    }
    void* previous = std::exchange(*options, all);
    slurm::slurm_xfree(&previous);
}

Environment from_table(const slurm::OptionTable* table) {
    Environment values;
    if (table == nullptr) return values;
    for (const SettingDefinition& setting : setting_definitions()) {
        const std::string key(setting.key);
        char* value = nullptr;
        if (slurm::s_p_get_string(&value, key.c_str(), table) != 0) values[key] = slurm::take(value);
    }
    return values;
}

slurm::OptionTable* to_table(const Environment& values) {
    slurm::OptionTable* table = empty_table();
    for (const auto& [key, value] : values) {
        // Unquoted, it would end at a space. A value from the file never has both a space and a quote.
        const bool quote = value.find('"') == std::string::npos;
        slurm::s_p_parse_pair(table, key.c_str(), (quote ? '"' + value + '"' : value).c_str());
    }
    return table;
}

void* to_list(const Environment& values) {
    auto* list = slurm_list_create(slurm::destroy_config_key_pair);
    for (const SettingDefinition& setting : setting_definitions()) {
        const auto found = values.find(std::string(setting.key));
        const std::string_view value = found == values.end() ? setting.default_value : found->second;
        auto* pair = slurm::allocate<slurm::KeyPair>(1);
        *pair = {slurm::give(setting.key), value.empty() ? nullptr : slurm::give(value)};
        slurm_list_append(list, pair);
    }
    return list;
}

Environment read_file() {
    constexpr uint32_t ignore_unknown_keys = 1;
    std::string path = slurm::take(slurm::get_extra_conf_path("mpi.conf"));
    if (access(path.c_str(), R_OK) != 0) return {};
    slurm::OptionTable* table = empty_table();
    slurm::s_p_parse_file(table, nullptr, path.data(), ignore_unknown_keys, nullptr);
    Environment values = from_table(table);
    slurm::s_p_hashtbl_destroy(table);
    return values;
}

}  // namespace pmix_custom::site_config
