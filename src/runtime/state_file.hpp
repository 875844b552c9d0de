// The file that holds the memory of a recording. docs/recordings.md gives its format.
#ifndef TILEC_STATE_FILE_HPP
#define TILEC_STATE_FILE_HPP

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>
#include <istream>
#include <string>
#include <string_view>
#include <vector>

namespace tilec::state_file {

constexpr std::string_view kMagic = "\x89tilec\r\n";
constexpr uint64_t kVersion = 1;
constexpr size_t kChecked = 16;  ///< where the bytes that the checksum covers begin
constexpr size_t kHeaderBytes = 40;
constexpr size_t kRecordHeaderBytes = 12;
constexpr uint64_t kFill = 1;
constexpr uint64_t kAddresses = 2;
constexpr uint64_t kOptional = uint64_t{1} << 31U;  ///< a reader may skip the kinds from here on
constexpr uint64_t kNull = UINT64_MAX;

/// Bytes of the memory that repeat a pattern.
struct Fill {
  uint64_t offset;
  uint64_t length;
  std::string_view pattern;
};

/// Eight bytes of the memory that hold the address of another of its bytes, or null.
struct Address {
  uint64_t offset;
  uint64_t target;
};

struct Contents {
  uint64_t size = 0;
  uint64_t layout = 0;
  std::vector<Fill> fills = {};
  std::vector<Address> addresses = {};
};

/// The CRC-32 of zlib and PNG.
inline uint32_t checksum(std::string_view bytes) {
  std::array<uint32_t, 256> table{};
  for (uint32_t byte = 0; byte < table.size(); ++byte) {
    uint32_t rest = byte;
    for (int bit = 0; bit < 8; ++bit) rest = (rest >> 1U) ^ ((rest & 1U) != 0 ? 0xEDB88320U : 0);
    table[byte] = rest;
  }
  uint32_t sum = UINT32_MAX;
  for (const char byte : bytes)
    sum = table[(sum ^ static_cast<uint8_t>(byte)) & 255U] ^ (sum >> 8U);
  return ~sum;
}

inline uint64_t number_at(std::string_view bytes, size_t offset, size_t width = 8) {
  uint64_t number = 0;
  for (size_t i = width; i-- > 0;) number = number << 8U | static_cast<uint8_t>(bytes[offset + i]);
  return number;
}

inline void append_number(std::string& bytes, uint64_t number, size_t width = 8) {
  for (size_t i = 0; i < width; ++i, number >>= 8U) bytes += static_cast<char>(number & 255U);
}

/// As much of a stream as its header says that it has, and a byte more if there is one.
inline std::string read(std::istream& stream) {
  std::string bytes;
  for (uint64_t length = kHeaderBytes; stream && bytes.size() <= length;) {
    const size_t known = bytes.size();
    const auto more = static_cast<size_t>(std::min<uint64_t>(length - known, 1U << 20U) + 1);
    bytes.resize(known + more);
    stream.read(&bytes[known], static_cast<std::streamsize>(more));
    bytes.resize(known + static_cast<size_t>(stream.gcount()));
    if (bytes.size() >= kHeaderBytes && bytes.compare(0, kMagic.size(), kMagic) == 0)
      length = number_at(bytes, kChecked);
  }
  return bytes;
}

inline bool parse_fill(std::string_view body, Contents& contents) {
  if (body.size() <= 16) return false;
  const Fill fill{number_at(body, 0), number_at(body, 8), body.substr(16)};
  const uint64_t least =
      contents.fills.empty() ? 0 : contents.fills.back().offset + contents.fills.back().length;
  contents.fills.push_back(fill);
  return fill.offset >= least && fill.offset <= contents.size &&
         fill.length <= contents.size - fill.offset && fill.length % fill.pattern.size() == 0;
}

inline bool parse_addresses(std::string_view body, Contents& contents) {
  for (; body.size() >= 16; body.remove_prefix(16)) {
    const Address address{number_at(body, 0), number_at(body, 8)};
    const uint64_t least = contents.addresses.empty() ? 0 : contents.addresses.back().offset + 8;
    if (address.offset < least || contents.size < 8 || address.offset > contents.size - 8 ||
        (address.target > contents.size && address.target != kNull))
      return false;
    contents.addresses.push_back(address);
  }
  return body.empty();
}

/// Gives what is wrong with a file, or null. `contents` then points into `bytes`.
inline const char* parse(std::string_view bytes, Contents& contents) {
  if (bytes.substr(0, kMagic.size()) != kMagic.substr(0, bytes.size())) return "is no state file";
  if (bytes.size() < kHeaderBytes) return "is cut off";
  if (number_at(bytes, 8, 4) > kVersion) return "needs a newer release of tilec";
  if (bytes.size() < number_at(bytes, kChecked)) return "is cut off";
  if (bytes.size() > number_at(bytes, kChecked) || number_at(bytes, 8, 4) == 0 ||
      number_at(bytes, 12, 4) != checksum(bytes.substr(kChecked)))
    return "is corrupt";
  contents = {number_at(bytes, 24), number_at(bytes, 32)};
  for (std::string_view rest = bytes.substr(kHeaderBytes); !rest.empty();) {
    if (rest.size() < kRecordHeaderBytes || number_at(rest, 4) > rest.size() - kRecordHeaderBytes)
      return "is corrupt";
    const uint64_t kind = number_at(rest, 0, 4);
    const std::string_view body = rest.substr(kRecordHeaderBytes, number_at(rest, 4));
    rest.remove_prefix(kRecordHeaderBytes + body.size());
    if (kind >= kOptional) continue;
    if (kind != kFill && kind != kAddresses) return "needs a newer release of tilec";
    if (!(kind == kFill ? parse_fill : parse_addresses)(body, contents)) return "is corrupt";
  }
  return nullptr;
}

/// The same for the file of one recording.
inline const char* parse(std::string_view bytes, uint64_t size, uint64_t layout,
                         Contents& contents) {
  if (const char* fault = parse(bytes, contents)) return fault;
  return contents.size == size && contents.layout == layout ? nullptr
                                                            : "belongs to another recording";
}

/// The memory's bytes, for when it lies at the address `base`.
inline std::string expand(const Contents& contents, uint64_t base) {
  std::string memory(contents.size, '\0');
  for (const Fill& fill : contents.fills) {
    for (uint64_t done = 0; done < fill.length; done += fill.pattern.size())
      std::memcpy(&memory[fill.offset + done], fill.pattern.data(), fill.pattern.size());
  }
  for (const Address& address : contents.addresses) {
    const uint64_t value = address.target == kNull ? 0 : base + address.target;
    std::memcpy(&memory[address.offset], &value, sizeof value);
  }
  return memory;
}

/// A fill for each run of blocks that are not all zeros.
inline std::vector<Fill> fills_of(std::string_view memory) {
  constexpr size_t kBlock = 256;
  std::vector<Fill> fills;
  for (size_t at = 0; at < memory.size(); at += kBlock) {
    const std::string_view block = memory.substr(at, kBlock);
    if (block.find_first_not_of('\0') == std::string_view::npos) continue;
    if (fills.empty() || fills.back().offset + fills.back().length < at)
      fills.push_back({at, 0, {}});
    Fill& fill = fills.back();
    fill.length += block.size();
    fill.pattern = memory.substr(fill.offset, fill.length);
  }
  return fills;
}

inline std::string format(const Contents& contents) {
  std::string records;
  const auto begin_record = [&](uint64_t kind, uint64_t length) {
    append_number(records, kind, 4);
    append_number(records, length);
  };
  for (const Fill& fill : contents.fills) {
    begin_record(kFill, 16 + fill.pattern.size());
    for (const uint64_t number : {fill.offset, fill.length}) append_number(records, number);
    records += fill.pattern;
  }
  if (!contents.addresses.empty()) begin_record(kAddresses, 16 * contents.addresses.size());
  for (const Address& address : contents.addresses) {
    for (const uint64_t number : {address.offset, address.target}) append_number(records, number);
  }
  std::string checked;
  for (const uint64_t number : {kHeaderBytes + records.size(), contents.size, contents.layout})
    append_number(checked, number);
  checked += records;
  std::string bytes(kMagic);
  append_number(bytes, kVersion, 4);
  append_number(bytes, checksum(checked), 4);
  return bytes + checked;
}

}  // namespace tilec::state_file

#endif
