// Prints how often the first RDMA device says that one queue pair's last receive has been reached. It should be once.
//
// This uses only libibverbs. A queue pair is put into its error state while its peer still sends, as when one end of a
// link closes first. UCX 1.18 aborts if it gets the event twice in quick succession.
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

static void move(struct ibv_qp* pair, struct ibv_qp_attr to, int fields) {
    need(ibv_modify_qp(pair, &to, IBV_QP_STATE | fields) == 0 ? pair : NULL, "ibv_modify_qp");
}

static void join(struct ibv_qp* pair, const struct ibv_qp* peer) {
    struct ibv_ah_attr path = {.grh = {.sgid_index = 1, .hop_limit = 1}, .is_global = 1, .port_num = 1};
    need(ibv_query_gid(pair->context, 1, 1, &path.grh.dgid) == 0 ? pair : NULL, "ibv_query_gid");
    move(pair, (struct ibv_qp_attr){.qp_state = IBV_QPS_INIT, .port_num = 1},
         IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS);
    move(pair,
         (struct ibv_qp_attr){
             .qp_state = IBV_QPS_RTR, .path_mtu = IBV_MTU_1024, .dest_qp_num = peer->qp_num, .ah_attr = path},
         IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN | IBV_QP_MAX_DEST_RD_ATOMIC |
             IBV_QP_MIN_RNR_TIMER);
    move(pair, (struct ibv_qp_attr){.qp_state = IBV_QPS_RTS, .timeout = 14, .retry_cnt = 7, .rnr_retry = 7},
         IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_SQ_PSN | IBV_QP_MAX_QP_RD_ATOMIC);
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
    struct ibv_qp* sender = need(ibv_create_qp(domain, &wanted), "ibv_create_qp");
    struct ibv_qp* closed = need(ibv_create_qp(domain, &wanted), "ibv_create_qp");
    join(sender, closed);
    join(closed, sender);

    move(closed, (struct ibv_qp_attr){.qp_state = IBV_QPS_ERR}, 0);
    struct ibv_send_wr* refused = NULL;
    if (ibv_post_send(sender, &(struct ibv_send_wr){.opcode = IBV_WR_SEND}, &refused) != 0) return 1;
    sleep(2);

    fcntl(device->async_fd, F_SETFL, O_NONBLOCK);
    int count = 0;
    for (struct ibv_async_event event; ibv_get_async_event(device, &event) == 0; ibv_ack_async_event(&event)) {
        count += event.event_type == IBV_EVENT_QP_LAST_WQE_REACHED && event.element.qp == closed;
    }
    printf("%d\n", count);
    return 0;
}
