#include "fit/sandbox/reports.h"

#include <errno.h>
#include <glib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

union descriptor_message {
    struct cmsghdr header;
    char space[CMSG_SPACE(sizeof(int))];
};

void report_send(int channel, enum report_kind kind, int number, const char *text) {
    struct report report = {.kind = kind, .number = number};
    g_strlcpy(report.text, text ? text : "", sizeof report.text);
    struct iovec content = {&report, offsetof(struct report, text) + strlen(report.text)};
    struct msghdr message = {.msg_iov = &content, .msg_iovlen = 1};
    union descriptor_message rights = {.space = {0}};
    if (kind == REPORT_LAYER) {
        rights.header = (struct cmsghdr){
            .cmsg_len = CMSG_LEN(sizeof number), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
        memcpy(CMSG_DATA(&rights.header), &number, sizeof number);
        message.msg_control = &rights;
        message.msg_controllen = sizeof rights;
    }
    (void)TEMP_FAILURE_RETRY(sendmsg(channel, &message, MSG_NOSIGNAL));
}

bool report_receive(int channel, struct report *report) {
    *report = (struct report){0};
    struct iovec content = {report, sizeof *report};
    union descriptor_message rights = {.space = {0}};
    struct msghdr message = {.msg_iov = &content,
                             .msg_iovlen = 1,
                             .msg_control = &rights,
                             .msg_controllen = sizeof rights};
    if (TEMP_FAILURE_RETRY(recvmsg(channel, &message, MSG_CMSG_CLOEXEC)) <= 0)
        return false;
    if (report->kind == REPORT_LAYER) {
        report->number = -1;
        if (message.msg_controllen)
            memcpy(&report->number, CMSG_DATA(&rights.header), sizeof report->number);
    }
    return true;
}

void report_unless(bool worked, int channel, const char *step) {
    if (worked)
        return;
    report_send(channel, REPORT_UNAVAILABLE, errno, step);
    _exit(1);
}
