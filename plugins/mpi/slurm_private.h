// All that the plugin uses of Slurm beyond its public headers, for every series from 22.05 to 26.11.
// Slurm's programs export these functions. Before you allow another series in m4/slurm.m4, compare each declaration
// with the file named beside it.
#pragma once

#include <dlfcn.h>
#include <getopt.h>
#include <slurm/slurm.h>
#include <slurm/slurm_errno.h>
#include <slurm/slurm_version.h>
#include <slurm/spank.h>

#include <cstdint>

#define SLURM_AT_LEAST(major, minor) (SLURM_VERSION_NUMBER >= SLURM_VERSION_NUM(major, minor, 0))

namespace pmix_custom::slurm {

// src/interfaces/mpi.h (22.05: src/common/slurm_mpi.h)
struct StepInfo {
    uint32_t het_job_id;
    uint32_t het_job_task_offset;
    slurm_step_id_t step_id;
    slurm_step_layout_t* step_layout;
};

struct TaskInfo {
    slurm_addr_t* client;
    uint32_t gtaskid;
    int ltaskid;
    uint32_t ltasks;
    uint32_t nnodes;
    uint32_t nodeid;
    uint32_t ntasks;
#if !SLURM_AT_LEAST(23, 11)
    slurm_addr_t* self;
#endif
    slurm_step_id_t step_id;
};

// src/common/parse_config.h: s_p_options_t, S_P_STRING and s_p_hashtbl_t
struct Option {
    char* key;
    int type;
    void* handler;
    void* destroy;
    void* line_options;
#if SLURM_AT_LEAST(23, 2)
    void* pack;
    void* unpack;
#endif
};
inline constexpr int string_option = 1;
struct OptionTable;

// src/common/read_config.h: config_key_pair_t
struct KeyPair {
    char* name;
    char* value;
};

extern "C" {

// src/common/parse_config.h
OptionTable* s_p_hashtbl_create(const Option* options);
void s_p_hashtbl_destroy(OptionTable* table);
#if SLURM_AT_LEAST(23, 11)
int s_p_parse_file(OptionTable* table, uint32_t* hash, char* path, uint32_t flags, char* last_ancestor);
#elif SLURM_AT_LEAST(23, 2)
int s_p_parse_file(OptionTable* table, uint32_t* hash, char* path, bool ignore_new, char* last_ancestor,
                   bool check_permissions);
#else
int s_p_parse_file(OptionTable* table, uint32_t* hash, char* path, bool ignore_new, char* last_ancestor);
#endif
int s_p_parse_line(OptionTable* table, const char* line, char** rest);
int s_p_parse_pair(OptionTable* table, const char* key, const char* value);
int s_p_get_string(char** value, const char* key, const OptionTable* table);

// src/common/read_config.h. From 23.02 slurmstepd has only the fields that pack_slurm_conf_lite() sends it, in
// src/slurmd/common/slurmstepd_init.c: always slurmd_spooldir and tmp_fs, but srun_port_range only from 24.05.
extern slurm_conf_t slurm_conf;
char* get_extra_conf_path(const char* name);
char* slurm_conf_expand_slurmd_path(const char* path, const char* node_name, const char* host_name);
int slurm_conf_get_addr(const char* node_name, slurm_addr_t* address, uint16_t flags);
void destroy_config_key_pair(void* pair);

// src/common/env.c, under their aliases
int slurm_env_array_overwrite(char*** environment, const char* name, const char* value);
void slurm_unsetenvp(char** environment, const char* name);

// src/common/log.h: 2 is error, 3 info, and so on up.
int get_log_level();

// src/common/xmalloc.h
void* slurm_xcalloc(size_t count, size_t size, bool clear, bool may_fail, const char* file, int line,
                    const char* function);
void slurm_xfree(void** pointer);

// src/common/slurm_opt.h
bool slurm_option_isset(void* options, const char* name);
char* slurm_option_get(void* options, const char* name);
option* slurm_option_table_create(void* options, char** letters);
void slurm_option_table_destroy(option* table);

// src/common/parse_time.h, under its alias
int slurm_time_str2mins(const char* text);
}

// Reads a file into `table`, and skips the keys that it does not declare.
inline int parse_known_keys(OptionTable* table, char* path) {
#if SLURM_AT_LEAST(23, 11)
    constexpr uint32_t ignore_new = 1;  // PARSE_FLAGS_IGNORE_NEW
    return s_p_parse_file(table, nullptr, path, ignore_new, nullptr);
#elif SLURM_AT_LEAST(23, 2)
    return s_p_parse_file(table, nullptr, path, true, nullptr, false);
#else
    return s_p_parse_file(table, nullptr, path, true, nullptr);
#endif
}

// srun's options, from its command line and its environment; null in any other program. src/srun/opt.c defines both.
inline void* srun_options() {
    return dlsym(RTLD_DEFAULT, "sropt") == nullptr ? nullptr : dlsym(RTLD_DEFAULT, "opt");
}

inline bool srun_was_given(const char* option) {
    return srun_options() != nullptr && slurm_option_isset(srun_options(), option);
}

inline bool is_async_srun() {
    return SLURM_AT_LEAST(26, 5) && srun_was_given("async");
}

// How public calls name a job. In 26.05 they are also macros for C, which parentheses around the name avoid.
inline auto job_argument(uint32_t job) {
#if SLURM_AT_LEAST(26, 5)
    slurm_step_id_t id{};
    id.job_id = job;
    id.step_id = id.step_het_comp = NO_VAL;
    return id;
#else
    return job;
#endif
}

inline uint32_t id_of(const job_info_t& job) {
#if SLURM_AT_LEAST(26, 5)
    return job.step_id.job_id;
#else
    return job.job_id;
#endif
}

// This call is public, but its form has changed.
inline int get_step(slurm_step_id_t step, job_step_info_response_msg_t** answer) {
#if SLURM_AT_LEAST(25, 11)
    return (slurm_get_job_steps)(&step, answer, SHOW_ALL | SHOW_LOCAL);
#else
    return slurm_get_job_steps(0, step.job_id, step.step_id, answer, SHOW_ALL | SHOW_LOCAL);
#endif
}

// This call is public too, and its form has changed twice.
inline int kill_step(slurm_step_id_t step, uint16_t signal) {
#if SLURM_AT_LEAST(25, 11)
    return slurm_kill_job_step(&step, signal, 0);
#elif SLURM_AT_LEAST(23, 11)
    return slurm_kill_job_step(step.job_id, step.step_id, signal, 0);
#else
    return slurm_kill_job_step(step.job_id, step.step_id, signal);
#endif
}

}  // namespace pmix_custom::slurm
