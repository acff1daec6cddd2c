"""What other languages call a password, and a key or token. A space also stands for `_`, `-` or nothing."""

PASSWORD_WORDS = (
    "passwort,kennwort,contraseña,contrasena,contrasenya,senha,palavra passe,mot de passe,parola,parolă,wachtwoord,"
    "lösenord,losenord,adgangskode,passord,salasana,hasło,haslo,heslo,jelszó,jelszo,lozinka,geslo,şifre,sifre,"
    "kata sandi,kata laluan,mật khẩu,mat khau,nenosiri,slaptažodis,пароль,парола,лозинка,κωδικός,סיסמה,סיסמא,"
    "كلمة المرور,كلمة السر,رمز عبور,گذرواژه,पासवर्ड,পাসওয়ার্ড,รหัสผ่าน,密码,密碼,口令,パスワード,暗証番号,비밀번호,암호,비번"
).split(",")
KEY_WORDS = (
    "clave,chave,chiave,clé,jeton,secreto,segredo,segreto,schlüssel,schluessel,geheimnis,sleutel,nyckel,nøgle,klucz,"
    "klíč,anahtar,anahtarı,kunci,khóa,ключ,токен,секрет,κλειδί,מפתח,مفتاح,कुंजी,密钥,密鑰,秘钥,金鑰,令牌,キー,鍵,"
    "トークン,シークレット,토큰,시크릿,키"
).split(",")
