// Prints how often the first RDMA device says that one queue pair's last receive has been reached. It should be once.
//
// This uses only libibverbs. The queue pair is put into its error state and then asked to send, as happens to one whose
// peer has gone. UCX 1.18 aborts if it gets the event twice in quick succession.
#include <fcntl.h>
#include <infiniband/verbs.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static void* need(void* made, const char* what) {
    if (made != NULL) return made;
    perror(what);
    exit(1);
}

int main(void) {
    struct ibv_device** devices = need(ibv_get_device_list(NULL), "ibv_get_device_list");
    struct ibv_context* device = need(ibv_open_device(need(devices[0], "no device")), "ibv_open_device");
    struct ibv_pd* domain = need(ibv_alloc_pd(device), "ibv_alloc_pd");
    struct ibv_cq* completions = need(ibv_create_cq(device, 16, NULL, NULL, 0), "ibv_create_cq");
    struct ibv_srq_init_attr shared = {.attr = {.max_wr = 4, .max_sge = 1}};
    struct ibv_qp_init_attr wanted = {.send_cq = completions,
                                      .recv_cq = completions,
                                      .srq = need(ibv_create_srq(domain, &shared), "ibv_create_srq"),
                                      .cap = {.max_send_wr = 4, .max_send_sge = 1},
                                      .qp_type = IBV_QPT_RC};
    struct ibv_qp* pair = need(ibv_create_qp(domain, &wanted), "ibv_create_qp");

    // UCX does this once when a send fails, and again when it closes the endpoint.
    for (int i = 0; i < 2; i++) {
        if (ibv_modify_qp(pair, &(struct ibv_qp_attr){.qp_state = IBV_QPS_ERR}, IBV_QP_STATE) != 0) return 1;
        sleep(1);
    }

    fcntl(device->async_fd, F_SETFL, O_NONBLOCK);
    int count = 0;
    for (struct ibv_async_event event; ibv_get_async_event(device, &event) == 0; ibv_ack_async_event(&event)) {
        count += event.event_type == IBV_EVENT_QP_LAST_WQE_REACHED;
    }
    printf("%d\n", count);
    return 0;
}
