#include "orchestrator/bench/link_table.h"

#include <fmt/core.h>

#include <nlohmann/json.hpp>

namespace culprit {
namespace {

// perftest's MB is 2^20 bytes, and its Gb 10^9 bits.
double in_table_unit(const LinkOptions& options, Bandwidth rate) {
  return options.in_gbits ? rate.gbits() : rate.bytes_per_second() / Bytes::mib(1).count;
}

double million_messages_a_second(const LinkRow& row) {
  return row.rate.average.bytes_per_second() / row.size.count / 1e6;
}

}  // namespace

std::string link_address(const RdmaAddress& address) {
  std::string text = fmt::format("LID {:#04x} QPN {:#06x} PSN {:#08x} RKey {:#08x} VAddr {:#016x}",
                                 address.lid, address.queue_pairs.front(), address.first_packet,
                                 address.buffer_key, address.buffer);
  if (!address.roce) return text;
  text += "\n GID: ";
  for (const std::uint8_t byte : address.gid.raw) text += fmt::format("{:02}:", byte);
  text.pop_back();
  return text;
}

std::string link_heading(const LinkOptions& options, const LinkBanner& banner) {
  std::string text = link_footer();
  text += fmt::format("{:20}{}_Write {}BW Test\n", "", banner.rdma ? "RDMA" : "TCP",
                      options.both_ways ? "Bidirectional " : "");
  text += fmt::format(" Dual-port       : OFF\t\tDevice         : {}\n", banner.device);
  text += fmt::format(" Number of qps   : {}\t\tTransport type : {}\n", options.queue_pairs,
                      banner.rdma ? "IB" : "TCP");
  if (banner.rdma) {
    text += fmt::format(
        " Connection type : RC\t\tUsing SRQ      : OFF\n TX depth        : {}\n"
        " CQ Moderation   : {}\n Mtu             : {}[B]\n",
        options.depth, options.loads().front().writes_per_completion, banner.mtu);
  }
  text += fmt::format(" Link type       : {}\n", banner.link_type);
  if (banner.gid_index) text += fmt::format(" GID index       : {}\n", *banner.gid_index);
  if (options.gpu) text += fmt::format(" Memory          : CUDA device {}\n", *options.gpu);
  return text + fmt::format(
                    "{0} local address: {1}\n remote address: {2}\n{0}"
                    " #bytes     #iterations    BW peak[{3}]    BW average[{3}]   MsgRate[Mpps]\n",
                    link_footer(), banner.local, banner.remote,
                    options.in_gbits ? "Gb/sec" : "MB/sec");
}

std::string link_line(const LinkOptions& options, const LinkRow& row) {
  // perftest too prints more digits for a figure that two would hide.
  const double average = in_table_unit(options, row.rate.average);
  const int decimals = options.in_gbits && average < 1 ? 6 : 2;
  return fmt::format(" {:<7}    {:<10}       {:<7.{}f}            {:<7.{}f}\t\t   {:<7.6f}\n",
                     row.size.count, row.rate.iterations, in_table_unit(options, row.rate.peak),
                     decimals, average, decimals, million_messages_a_second(row));
}

std::string link_footer() {
  return std::string(87, '-') + '\n';
}

std::string link_json(const LinkOptions& options, const LinkBanner& banner,
                      const std::vector<LinkRow>& rows) {
  Json table = Json::array();
  for (const LinkRow& row : rows) {
    table.push_back({{"bytes", row.size.count},
                     {"iterations", row.rate.iterations},
                     {"peak_gbit", options.duration ? Json() : Json(row.rate.peak.gbits())},
                     {"average_gbit", row.rate.average.gbits()},
                     {"message_rate_mpps", million_messages_a_second(row)}});
  }
  const Json json{{"schema", 1},
                  {"device", banner.device},
                  {"transport", banner.rdma ? "verbs" : "tcp"},
                  {"link_type", banner.link_type},
                  {"mtu", banner.rdma ? Json(banner.mtu) : Json()},
                  {"gid_index", banner.gid_index ? Json(*banner.gid_index) : Json()},
                  {"memory", options.gpu ? "gpu" : "host"},
                  {"queue_pairs", options.queue_pairs},
                  {"bidirectional", options.both_ways},
                  {"rows", table}};
  return json.dump(2) + '\n';
}

}  // namespace culprit
