//! Models the few uses of `head`, `awk`, `wc`, `dirname`, `printf` and `base64` that health scripts
//! make.

use super::call::{Call, Exit};
use super::flags::{Flags, Style};
use super::redis;
use crate::wiring::adopt::reason::OrReason;
use crate::wiring::adopt::symbols::Symbol;

/// Models `base64`, which scripts use to write an `Authorization` header.
pub(crate) fn base64(call: &mut Call) -> OrReason<Exit> {
    let flags = Flags::parse(call, Style::Getopt, "")?;
    let [] = flags.operands(call)?;
    Ok(Exit::success(call.simulation.symbols.text_for(Symbol::Base64(call.stdin.clone())) + "\n"))
}

/// Models the other programs. Their output is known only if their input is.
pub(crate) fn follow(call: &mut Call) -> OrReason<Exit> {
    if let ("printf", [format, text]) = (call.name, call.arguments)
        && format == "%s"
    {
        return Ok(Exit::success(text));
    }
    let words =
        call.arguments.iter().map(|word| call.literal(word)).collect::<OrReason<Vec<_>>>()?;
    let words: Vec<_> = words.iter().map(String::as_str).collect();
    let filter: fn(&str) -> String = match (call.name, &words[..]) {
        ("dirname", [path])
            if path.starts_with('/') && !path.ends_with('/') && !path.contains("//") =>
        {
            let folder =
                path.rsplit_once('/').map(|(folder, _)| folder).filter(|folder| !folder.is_empty());
            return Ok(Exit::success(format!("{}\n", folder.unwrap_or("/"))));
        }
        ("printf", [format]) if !format.starts_with('-') => {
            let text = format.replace(r"\n", "\n").replace(r"\r", "\r");
            return if text.contains(['%', '\\']) {
                Err("printf's format is not supported".into())
            } else {
                Ok(Exit::success(text))
            };
        }
        ("head", ["-n1" | "-1"] | ["-n", "1"]) => {
            match call.simulation.symbols.sole_symbol(call.stdin.trim_end_matches('\n')) {
                Some(&Symbol::RedisRole(target)) => {
                    return Ok(Exit::success(redis::role(call, target)));
                }
                Some(Symbol::ErrorReply(_)) => return Ok(Exit::success(&call.stdin)),
                _ => |text| text.split_inclusive('\n').take(1).collect(),
            }
        }
        ("wc", ["-l"]) => |text| format!("{}\n", text.matches('\n').count()),
        ("awk", ["{print $1;}" | "{print $1}" | "{ print $1 }"]) => |text| {
            text.split_terminator('\n').map(|line| format!("{}\n", first_word(line))).collect()
        },
        ("printf", _) => return Err("printf's format is not supported".into()),
        _ => return Err(format!("{} {} is not supported", call.name, words.join(" "))),
    };
    Ok(Exit::success(match call.literal(&call.stdin) {
        Ok(text) => filter(&text),
        Err(_) => call.unmodelled_output(),
    }))
}

fn first_word(line: &str) -> &str {
    line.split([' ', '\t']).find(|word| !word.is_empty()).unwrap_or_default()
}
